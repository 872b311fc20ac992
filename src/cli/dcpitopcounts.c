#include "cli/selection.h"
#include "report/dcpi/dcpi.h"

enum { DEFAULT_ROWS = 100 };

struct settings {
    struct selection_settings selection;
    uint64_t rows;
    const char *event;
};

static struct error *run(void *context, const struct arguments *arguments, int *status)
{
    const struct settings *const settings = context;
    AUTO_FREE struct text_list words = selection_words(arguments);
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(selection_load(&settings->selection, &words, STORE_STACKS, STORE_NO_LABELS, &profile,
                       status));
    const struct ranking_options options = {BY_INSTRUCTION, settings->event, 100,
                                            settings->rows ?: DEFAULT_ROWS};
    return report_ranking(profile, &options, stdout);
}

static const struct option options[] = {
    {NULL, 'n', OPTION_NUMBER, offsetof(struct settings, rows), "N",
     "how many to list (default: 100)", 1, UINT32_MAX},
    {NULL, 's', OPTION_TEXT, offsetof(struct settings, event), "EVENT",
     "sort by this event (default: the first)"},
    DATABASE_OPTION(offsetof(struct settings, selection)),
    SELECTION_OPTIONS(offsetof(struct settings, selection)),
    {0},
};

const struct command dcpitopcounts_command = {
    .name = "dcpitopcounts",
    .is_tool = true,
    .summary = "List the instructions with the most samples",
    .usage = "dcpitopcounts [-n N] [options] [DATABASE | FILE...] [IMAGE...]",
    .description = SELECTION_DESCRIPTION,
    .examples = "dcpitopcounts /var/lib/dcpid -n 10 libz",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
