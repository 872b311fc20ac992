#include "cli/options.h"
#include "unit.h"

struct settings {
    bool all, counts, cpu;
    uint64_t pid;
    struct text_list libraries;
};

static const struct option options[] = {
    {NULL, 'a', OPTION_FLAG, offsetof(struct settings, all)},
    {NULL, 'c', OPTION_FLAG, offsetof(struct settings, counts)},
    {"cpu", 0, OPTION_FLAG, offsetof(struct settings, cpu)},
    {"pid", 'p', OPTION_NUMBER, offsetof(struct settings, pid), "PID", .least = 1, .most = 9999},
    {NULL, 'u', OPTION_TEXT_LIST, offsetof(struct settings, libraries), "LIB"},
    {0},
};

static const struct command command = {.options = options, .operand_style = OPERANDS_COMMAND};

TEST(letters_bundle_and_long_names_match_first)
{
    char *const argv[] = {"-ap", "1871", "-cpu", "-ulibc", "-u", "-a", "df", "-h", NULL};
    struct settings settings = {0};
    struct arguments arguments = {0};
    enum request request = REQUEST_HELP;
    assert_no_error(options_parse(&command, argv, &settings, &arguments, &request));
    assert_true(settings.all && settings.cpu && !settings.counts && request == REQUEST_RUN);
    assert_int_equal(settings.pid, 1871);
    assert_string_equal(settings.libraries.items[0], "libc");
    assert_string_equal(settings.libraries.items[1], "-a");
    assert_ptr_equal(arguments.command, argv + 6);
    options_deinit(&command, &settings, &arguments);
}

TEST(any_words_are_taken_or_refused_as_usage)
{
    static char *const words[] = {"-a", "-p", "--pid=", "--pid=5", "-pid", "0",       "12", "--",
                                  "-",  "-u", "-acu",   "x",       "-z",   "--cpu=1", ""};
    uint64_t seed = 5;
    size_t refused = 0;
    for (int round = 0; round < 20000; round++) {
        char *argv[6] = {0};
        for (size_t i = random_below(&seed, COUNT_OF(argv)); i-- > 0;)
            argv[i] = words[random_below(&seed, COUNT_OF(words))];
        struct settings settings = {0};
        struct arguments arguments = {0};
        enum request request = REQUEST_RUN;
        struct error *const error = options_parse(&command, argv, &settings, &arguments, &request);
        refused += error != NULL;
        assert_true(error ? error->kind == ERROR_USAGE
                          : !arguments.command || arguments.command[0]);
        assert_true(error || settings.pid == 0 || settings.pid == 5 || settings.pid == 12);
        error_destroy(error);
        options_deinit(&command, &settings, &arguments);
    }
    assert_in_range(refused, 2000, 18000);
}

RUN_TESTS(cmocka_unit_test(letters_bundle_and_long_names_match_first),
          cmocka_unit_test(any_words_are_taken_or_refused_as_usage))
