#include "cli/selection.h"
#include "report/dcpi/dcpi.h"

static struct error *run(void *settings, const struct arguments *arguments, int *status)
{
    AUTO_FREE struct text_list words = selection_words(arguments);
    if (words.count > 2 || !selection_has_default_database())
        TRY(selection_take_database(settings, &words));
    if (words.count < 2)
        return error_usage("a procedure and an image are needed");
    for (size_t i = 2; i < words.count; i++)
        if (!selection_is_profile_file(words.items[i]))
            return error_usage("'%s' is not a saved profile", words.items[i]);
    const char *const procedure = words.items[0];
    const char *const image = words.items[1];
    memmove(words.items, words.items + 1, --words.count * sizeof *words.items);
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(selection_load(settings, &words, STORE_STACKS, STORE_NO_LABELS, &profile, status));
    return report_listing(profile, procedure, image, stdout);
}

static const struct option options[] = {DATABASE_OPTION(0), SELECTION_OPTIONS(0), {0}};

const struct command dcpilist_command = {
    .name = "dcpilist",
    .is_tool = true,
    .summary = "List a procedure's source and instructions with their samples",
    .usage = "dcpilist [options] [DATABASE] PROCEDURE IMAGE [FILE...]",
    .description = SELECTION_DESCRIPTION
    "\nInstructions need the binary: if it has moved, give its present path as IMAGE.",
    .examples = "dcpilist /var/lib/dcpid -epoch 1d deflate libz",
    .options = options,
    .settings_size = sizeof(struct selection_settings),
    .run = run,
};
