#include "cli/selection.h"
#include "image/image.h"
#include "report/dcpi.h"

/* A file stands also for every copy of its build, wherever that ran. NULL if it is no image. */
static char *pattern_of_build(const char *path)
{
    struct image *image = NULL;
    struct error *const error = image_open(path, &image);
    if (error) {
        error_destroy(error);
        return NULL;
    }
    const char *const build_id = image_info(image)->build_id;
    char *const pattern = string_format("@%s", *build_id ? build_id : image_content_hash(image));
    image_release(image);
    return pattern;
}

static struct error *run(void *settings, const struct arguments *arguments, int *status)
{
    AUTO_FREE struct text_list words = selection_words(arguments);
    if (words.count < 2)
        return error_usage("a procedure and an image are needed");
    for (size_t i = 2; i < words.count; i++)
        if (!selection_is_profile_file(words.items[i]))
            return error_usage("'%s' is not a saved profile", words.items[i]);
    const char *const procedure = words.items[0];
    const char *const image = words.items[1];
    AUTO_FREE char *build = pattern_of_build(image);
    words.items[0] = build ?: image;
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(selection_load(settings, &words, STORE_STACKS, STORE_NO_LABELS, &profile, status));
    return report_listing(profile, procedure, image, stdout);
}

static const struct option options[] = {DATABASE_OPTION(0), SELECTION_OPTIONS(0), {0}};

const struct command dcpilist_command = {
    .name = "dcpilist",
    .is_tool = true,
    .summary = "List a procedure's source and instructions with their samples",
    .usage = "dcpilist [options] PROCEDURE IMAGE [FILE...]",
    .description = SELECTION_DESCRIPTION
    "\nInstructions need the binary: if it has moved, give its present path as IMAGE.",
    .examples = "dcpilist -db /var/lib/dcpid -epoch 1d deflate libz",
    .options = options,
    .settings_size = sizeof(struct selection_settings),
    .run = run,
};
