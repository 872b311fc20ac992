#include "cli/options.h"
#include "cli/selection.h"
#include "report/dcpi/dcpi.h"

enum { MOST_SETS = 16, DEFAULT_ROWS = 50 };

struct settings {
    struct selection_settings selection;
    struct text_list sets[MOST_SETS];
    size_t set_count;
    bool by_image;
    const char *event;
    uint64_t rows;
};

extern const struct command dcpistats_command;

static struct error *start_set(const struct option *option, const char *value, void *context)
{
    (void)option;
    struct settings *const settings = context;
    if (settings->set_count == MOST_SETS)
        return error_usage("at most %d sets can be compared", MOST_SETS);
    struct text_list *const set = &settings->sets[settings->set_count++];
    vector_push(set, value);
    return NULL;
}

/* Parsing stops at each operand, which belongs to the -set before it. */
static struct error *parse_rest(struct settings *settings, char *const *rest)
{
    while (rest && settings->set_count) {
        vector_push(&settings->sets[settings->set_count - 1], *rest);
        struct arguments arguments = {0};
        enum request request = REQUEST_RUN;
        TRY(options_parse(&dcpistats_command, rest + 1, settings, &arguments, &request));
        if (request != REQUEST_RUN)
            return error_usage("--help and --version must come first");
        rest = arguments.command;
    }
    return settings->set_count ? NULL
                               : error_usage("name the epochs to compare, each group after -set");
}

static struct error *load_set(const struct settings *settings, const struct text_list *set,
                              struct profile **out, int *status)
{
    size_t files = 0;
    vector_for_each (word, set)
        files += selection_is_profile_file(*word);
    if (files && files < set->count)
        return error_usage("a set holds either epochs or saved profiles");
    const struct text_list none = {0};
    struct selection_settings selection = settings->selection;
    selection.epochs = files ? none : *set;
    return selection_load(&selection, files ? set : &none, STORE_PROCEDURES, STORE_EPOCH_LABEL, out,
                          status);
}

static struct error *run(void *context, const struct arguments *arguments, int *status)
{
    struct settings *const settings = context;
    struct profile *sets[MOST_SETS] = {0};
    struct error *error = parse_rest(settings, arguments->command);
    for (size_t i = 0; i < settings->set_count && !error; i++)
        error =
            error_wrap(load_set(settings, &settings->sets[i], &sets[i], status), "set %zu", i + 1);
    const struct ranking_options options = {settings->by_image ? BY_IMAGE : BY_PROCEDURE,
                                            settings->event, 100, settings->rows ?: DEFAULT_ROWS};
    error = error
                ?: report_set_statistics((const struct profile *const *)sets, settings->set_count,
                                         &options, stdout);
    for (size_t i = 0; i < settings->set_count; i++) {
        profile_destroy(sets[i]);
        vector_deinit(&settings->sets[i]);
    }
    return error;
}

static const struct option options[] = {
    {"set", 0, OPTION_CUSTOM, 0, "EPOCH...",
     "a set: names, ranges such as 3d..1d, or saved profiles", .parse = start_set},
    {NULL, 'i', OPTION_FLAG, offsetof(struct settings, by_image), NULL, "by image"},
    {NULL, 's', OPTION_TEXT, offsetof(struct settings, event), "EVENT",
     "compare this event (default: the first)"},
    {NULL, 'n', OPTION_NUMBER, offsetof(struct settings, rows), "N",
     "how many rows to list (default: 50)", 1, UINT32_MAX},
    DATABASE_OPTION(offsetof(struct settings, selection)),
    FILTER_OPTIONS(offsetof(struct settings, selection)),
    {0},
};

const struct command dcpistats_command = {
    .name = "dcpistats",
    .is_tool = true,
    .summary = "Show what changed between sets of epochs, or varies within one",
    .usage = "dcpistats [options] -set EPOCH... [-set EPOCH...]...",
    .description = "Sets are compared per second. The change is from the first set to the last.",
    .examples = "# The last day, against the same day a week earlier\n"
                "dcpistats -db /var/lib/dcpid -set 8d..7d -set 1d..now\n"
                "# What varies most from hour to hour?\n"
                "dcpistats -set all",
    .options = options,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct settings),
    .run = run,
};
