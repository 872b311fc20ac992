#include "profile/pprof/comments.h"

#include "base/number.h"
#include "base/text.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/schema.h"

#include <ctype.h>
#include <inttypes.h>

/* What follows `prefix`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool read_hex(const char **at, uint64_t *out)
{
    if (!isxdigit((unsigned char)**at))
        return false;
    char *end = NULL;
    *out = strtoull(*at, &end, 16);
    *at = end + (*end == ' ');
    return true;
}

static void restore_string(struct profile *profile, const char *at, struct pprof_strings *strings)
{
    uint64_t index = 0;
    if (!read_hex(&at, &index) || !index || index >= strings->count)
        return;
    const size_t length = strlen(at) / 2;
    AUTO_FREE char *raw = memory_zeroed(length + 1, 1);
    for (size_t i = 0; i < length; i++)
        raw[i] = (char)strtoul((const char[]){at[2 * i], at[2 * i + 1], '\0'}, NULL, 16);
    AUTO_FREE char *escaped = text_escaped(raw, NULL);
    if (text_equal(escaped, strings->items[index]))
        strings->items[index] = profile_string(profile, raw);
}

struct error *pprof_comments_prepare(struct profile *profile, const struct pprof_strings *comments,
                                     struct pprof_strings *strings, bool *is_ours)
{
    vector_for_each (comment, comments) {
        const char *value = NULL;
        uint64_t version = 0;
        if ((value = after(*comment, COMMENT_RAW)))
            restore_string(profile, value, strings);
        if (!(value = after(*comment, COMMENT_FORMAT)))
            continue;
        if (!number_parse(value, &version) || !version)
            return error_new("it is corrupt: its format version is not a number");
        if (version > PPROF_FORMAT_VERSION)
            return error_remedy(error_new("it has format version %" PRIu64
                                          ", and this profkit reads up to version %d",
                                          version, PPROF_FORMAT_VERSION),
                                "Read it with a newer profkit.");
        *is_ours = true;
    }
    return NULL;
}

void pprof_comments_read_properties(struct profile *profile, const struct pprof_strings *comments,
                                    bool is_ours)
{
    const char *const plain = profile_string(profile, "comment");
    vector_for_each (comment, comments) {
        const char *const key = *comment + (**comment == '#');
        const char *const equals = strchr(key, '=');
        if (!is_ours || !equals)
            vector_push(&profile->properties, {plain, *comment});
        else if (!after(*comment, COMMENT_FORMAT) && !after(*comment, COMMENT_PRIVATE))
            vector_push(&profile->properties,
                        {string_pool_intern_bytes(&profile->strings, key, (size_t)(equals - key)),
                         profile_string(profile, equals + 1)});
    }
}

bool pprof_comments_match(const struct pprof_strings *comments, uint32_t checksum)
{
    size_t lists = 0;
    bool matches = false;
    vector_for_each (comment, comments) {
        const char *value = after(*comment, COMMENT_RECORDS);
        uint64_t saved = 0;
        if (value)
            matches = read_hex(&value, &saved) && saved == checksum;
        lists += value || after(*comment, COMMENT_FUNCTIONS);
    }
    return matches && lists == 2;
}

static bool read_mapping(struct profile *profile, const char *at)
{
    uint64_t id = 0, kind = 0, modified = 0;
    if (!read_hex(&at, &id) || !id || id >= profile->mappings.count || !read_hex(&at, &kind) ||
        kind > MAPPING_JIT)
        return false;
    struct profile_mapping *const mapping = &profile->mappings.items[id];
    if (!read_hex(&at, &mapping->bias) || !read_hex(&at, &mapping->text_start) ||
        !read_hex(&at, &mapping->text_size) || !read_hex(&at, &modified))
        return false;
    mapping->kind = (enum profile_mapping_kind)kind;
    mapping->modified = (int64_t)modified;
    mapping->content_hash = profile_string(profile, at);
    return true;
}

static bool read_functions(const struct profile *profile, const char *at,
                           struct pprof_function_details *functions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t mapping = 0;
        if (!read_hex(&at, &mapping) || mapping >= profile->mappings.count ||
            !read_hex(&at, &functions[i].start))
            return false;
        functions[i].mapping = (uint32_t)mapping;
    }
    return !*at;
}

struct error *pprof_comments_read_details(struct profile *profile,
                                          const struct pprof_strings *comments,
                                          struct pprof_function_details *functions, size_t count)
{
    vector_for_each (comment, comments) {
        const char *value = NULL;
        if ((value = after(*comment, COMMENT_MAPPING)) && !read_mapping(profile, value))
            return error_new("it is corrupt: a mapping's details are malformed");
        if ((value = after(*comment, COMMENT_FUNCTIONS)) &&
            !read_functions(profile, value, functions, count))
            return error_new("it is corrupt: the functions' details are malformed");
    }
    return NULL;
}
