#include "store/selection_matcher.h"

#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/events.h"

#include <strings.h>

/* The kernel keeps this much of a process's name. */
enum { LONGEST_PROCESS_NAME = 15 };

static struct image_pattern parse_pattern(const char *text)
{
    const char *const at = strrchr(text, '@');
    const bool has_id = at && at[1] && !at[1 + strspn(at + 1, "0123456789abcdefABCDEF")];
    char *const name = has_id ? string_format("%.*s", (int)(at - text), text) : string_copy(text);
    return (struct image_pattern){name, has_id ? at + 1 : NULL, realpath(name, NULL)};
}

void selection_matcher_init(struct selection_matcher *matcher,
                            const struct store_selection *selection)
{
    *matcher = (struct selection_matcher){.selection = selection};
    for (size_t i = 0; i < selection->image_count; i++)
        vector_push(&matcher->images, parse_pattern(selection->images[i]));
}

void selection_matcher_deinit(struct selection_matcher *matcher)
{
    vector_for_each (pattern, &matcher->images) {
        free(pattern->name);
        free(pattern->real_path);
    }
    vector_deinit(&matcher->images);
}

/* "libc" and "libc.so" are both names of libc.so.6, and "kernel" of [kernel]. */
static bool is_short_name_of(const char *name, const char *base)
{
    const size_t length = strlen(name);
    if (base[0] == '[' && text_starts_with(base + 1, name) && text_equal(base + 1 + length, "]"))
        return true;
    if (!text_starts_with(base, name))
        return false;
    return !base[length] || text_starts_with(base + length, ".so") ||
           (base[length] == '.' && strstr(name, ".so"));
}

static bool matches(const struct image_pattern *pattern, const struct profile_mapping *image)
{
    const char *const path = profile_image_path(image);
    if (pattern->build_id &&
        strncasecmp(profile_image_id(image), pattern->build_id, strlen(pattern->build_id)) != 0)
        return false;
    return (pattern->build_id && !*pattern->name) || text_equal(pattern->name, path) ||
           (pattern->real_path && text_equal(pattern->real_path, path)) ||
           is_short_name_of(pattern->name, text_base_name(path));
}

bool selection_matcher_takes_image(const struct selection_matcher *matcher,
                                   const struct profile_mapping *image)
{
    vector_for_each (pattern, &matcher->images)
        if (matches(pattern, image))
            return true;
    return !matcher->images.count;
}

static const char *text_of(const struct profile_label *labels, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (labels[i].text && text_equal(labels[i].key, key))
            return labels[i].text;
    return "";
}

static bool is_process(const char *name, const char *wanted)
{
    return text_equal(name, wanted) ||
           (strlen(name) == LONGEST_PROCESS_NAME && text_starts_with(wanted, name));
}

static bool is_within(const char *cgroup, const char *wanted)
{
    const char *const mount = "/sys/fs/cgroup";
    wanted += text_starts_with(wanted, mount) ? strlen(mount) : 0;
    wanted += strspn(wanted, "/");
    size_t length = strlen(wanted);
    while (length && wanted[length - 1] == '/')
        length--;
    return *cgroup && (!length || (strncmp(cgroup + 1, wanted, length) == 0 &&
                                   (!cgroup[1 + length] || cgroup[1 + length] == '/')));
}

bool selection_matcher_takes_labels(const struct selection_matcher *matcher,
                                    const struct profile_label *labels, size_t count)
{
    const struct store_selection *const wanted = matcher->selection;
    return (!wanted->label || text_equal(text_of(labels, count, LABEL_RUN), wanted->label)) &&
           (!wanted->process ||
            is_process(text_of(labels, count, LABEL_PROCESS), wanted->process)) &&
           (!wanted->cgroup || is_within(text_of(labels, count, LABEL_CGROUP), wanted->cgroup));
}
