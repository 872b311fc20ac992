#include "cli/options.h"
#include "cli/selection.h"
#include "report/dcpi/dcpi.h"
#include "store/database_path.h"

enum { MOST_SETS = 16, DEFAULT_ROWS = 50 };

struct settings {
    struct selection_settings selection;
    struct text_list sets[MOST_SETS];
    const char *databases[MOST_SETS]; /* where a set names its own */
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

/* An epoch's directory stands for that epoch, and is not a set's database. */
static bool is_whole_database(const struct settings *settings, const char *word)
{
    CLEANUP(database_path_deinit) struct database_path path = {0};
    return selection_is_database(&settings->selection, word) &&
           !(database_path_find(word, &path) && *path.epoch.name && !path.host);
}

/* Parsing stops at each operand, which belongs to the -set before it. */
static struct error *parse_rest(struct settings *settings, char *const *rest)
{
    while (rest) {
        if (settings->set_count)
            vector_push(&settings->sets[settings->set_count - 1], *rest);
        else if (is_whole_database(settings, *rest))
            settings->selection.database = *rest;
        else
            break;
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

/* A set may name its own database. One that alone is named serves all the sets, but where there is
 * $DCPIDB only if it is the last word of all and follows an epoch. */
static struct error *take_databases(struct settings *settings)
{
    const char *named = NULL;
    size_t named_count = 0;
    bool is_trailing = false;
    for (size_t i = 0; i < settings->set_count; i++) {
        struct text_list *const set = &settings->sets[i];
        size_t kept = 0;
        vector_for_each (word, set) {
            if (!is_whole_database(settings, *word)) {
                set->items[kept++] = *word;
                continue;
            }
            if (settings->databases[i])
                return error_usage("set %zu names two databases", i + 1);
            named = settings->databases[i] = *word;
            named_count++;
            is_trailing = kept && i + 1 == settings->set_count && word == &vector_last(set);
        }
        set->count = kept;
    }
    if (named_count == 1 && (is_trailing || !selection_has_default_database()))
        settings->selection.database = named;
    return NULL;
}

static struct error *load_set(const struct settings *settings, size_t index, struct profile **out,
                              int *status)
{
    const struct text_list *const set = &settings->sets[index];
    size_t files = 0;
    vector_for_each (word, set)
        files += selection_is_profile_file(*word);
    if (files && files < set->count)
        return error_usage("a set holds either epochs or saved profiles");
    const struct text_list none = {0};
    struct selection_settings selection = settings->selection;
    selection.epochs = files ? none : *set;
    selection.database = settings->databases[index] ?: selection.database;
    selection.defaults_to_all = true;
    return selection_load(&selection, files ? set : &none, STORE_PROCEDURES, STORE_EPOCH_LABEL, out,
                          status);
}

static struct error *run(void *context, const struct arguments *arguments, int *status)
{
    struct settings *const settings = context;
    struct profile *sets[MOST_SETS] = {0};
    struct error *error = parse_rest(settings, arguments->command) ?: take_databases(settings);
    for (size_t i = 0; i < settings->set_count && !error; i++)
        error = error_wrap(load_set(settings, i, &sets[i], status), "set %zu", i + 1);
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
     "a set: names, ranges such as 3d..1d, a database, or saved profiles", .parse = start_set},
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
    .usage = "dcpistats [options] [DATABASE] -set EPOCH... [-set EPOCH...]...",
    .description = "Sets are compared per second. The change is from the first set to the last.",
    .examples = "# The last day, against the same day a week earlier\n"
                "dcpistats /var/lib/dcpid -set 8d..7d -set 1d..now\n"
                "# What varies most from hour to hour?\n"
                "dcpistats -set all",
    .options = options,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct settings),
    .run = run,
};
