#include "base/number.h"
#include "base/text.h"
#include "cli/selection.h"
#include "report/dcpi/dcpi.h"

struct settings {
    struct selection_settings selection;
    bool by_image, lists_epochs;
    const char *event, *keep;
};

static struct error *parse_percent(const char *text, double *out)
{
    AUTO_FREE char *number =
        string_format("%.*s", (int)strlen(text) - text_ends_with(text, "%"), text);
    if (number_parse_fraction(number, out) && *out > 0 && *out <= 100)
        return NULL;
    return error_usage("-keep takes a percentage above 0 and up to 100, not '%s'", text);
}

static struct error *run(void *context, const struct arguments *arguments, int *status)
{
    struct settings *const settings = context;
    struct ranking_options options = {settings->by_image ? BY_IMAGE : BY_PROCEDURE, settings->event,
                                      100, UINT64_MAX};
    if (settings->keep)
        TRY(parse_percent(settings->keep, &options.keep_percent));
    settings->selection.defaults_to_all = settings->lists_epochs;
    AUTO_FREE struct text_list words = selection_words(arguments);
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(selection_load(&settings->selection, &words, STORE_PROCEDURES,
                       settings->lists_epochs ? STORE_EPOCH_LABEL : STORE_NO_LABELS, &profile,
                       status));
    if (!settings->lists_epochs)
        return report_ranking(profile, &options, stdout);
    report_epochs(profile, stdout);
    return NULL;
}

static const struct option options[] = {
    {NULL, 'i', OPTION_FLAG, offsetof(struct settings, by_image), NULL, "by image"},
    {NULL, 's', OPTION_TEXT, offsetof(struct settings, event), "EVENT",
     "sort by this event (default: the first)"},
    {"keep", 0, OPTION_TEXT, offsetof(struct settings, keep), "PERCENT",
     "stop once the rows make up this share"},
    {"epochs", 0, OPTION_FLAG, offsetof(struct settings, lists_epochs), NULL,
     "list the epochs, with their times and samples"},
    DATABASE_OPTION(offsetof(struct settings, selection)),
    SELECTION_OPTIONS(offsetof(struct settings, selection)),
    {0},
};

const struct command dcpiprof_command = {
    .name = "dcpiprof",
    .is_tool = true,
    .summary = "List dcpid's samples by procedure or by image",
    .usage = "dcpiprof [-i] [-s EVENT] [-keep PERCENT] [options] [DATABASE | FILE...] [IMAGE...]",
    .description = SELECTION_DESCRIPTION,
    .examples = "# What took this machine's time in the last three days?\n"
                "dcpiprof /var/lib/dcpid -epoch 3d -i\n"
                "# The procedures of libc, as nginx used them\n"
                "dcpiprof --process nginx -keep 90 libc",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
