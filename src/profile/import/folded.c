#include "profile/import/folded.h"

#include "base/number.h"
#include "base/text.h"
#include "profile/import/text_lines.h"
#include "profile/keys.h"
#include "profile/pprof/pprof.h"

#include <ctype.h>
#include <math.h>

enum { LONGEST_COUNT = 63, MILLION = 1000000, ESCAPE = 0x1b };

struct count {
    uint64_t whole;
    uint32_t millionths;
};

struct reader {
    struct profile *profile;
    struct map locations; /* by the interned text of a frame */
    uint32_t kernel;      /* its mapping, once there is one */
    bool has_fractions;
    int64_t total;
    /* Sorted files repeat most of the line before: its frames' ends, and their stacks. */
    const char *previous;
    VECTOR(struct known_prefix {
        size_t end;
        uint32_t stack;
    }) prefixes;
};

static bool parse_count(const char *text, struct count *out)
{
    *out = (struct count){0};
    if (!text[strspn(text, "0123456789")] && number_parse(text, &out->whole))
        return true;
    double value = 0;
    if (!number_parse_fraction(text, &value))
        return false;
    if (value >= (double)INT64_MAX) {
        out->whole = UINT64_MAX;
        return true;
    }
    const uint32_t millionths = (uint32_t)lround((value - floor(value)) * MILLION);
    *out = (struct count){(uint64_t)value + millionths / MILLION, millionths % MILLION};
    return true;
}

/* Takes the count, and the blanks before it, off the end of the line. */
static bool take_count(struct text_line *line, struct count *out)
{
    size_t start = line->length;
    while (start && !isblank((unsigned char)line->start[start - 1]))
        start--;
    char text[LONGEST_COUNT + 1] = "";
    if (!start || line->length - start > LONGEST_COUNT)
        return false;
    memcpy(text, line->start + start, line->length - start);
    if (!*text || !parse_count(text, out))
        return false;
    while (start && isblank((unsigned char)line->start[start - 1]))
        start--;
    line->length = start;
    return true;
}

/* A name may begin with '#', as JavaScript's private methods do. */
static bool is_skipped(struct text_line line)
{
    return !line.length || (line.start[0] == '#' && (line.length == 1 || line.start[1] == ' ' ||
                                                     !take_count(&line, &(struct count){0})));
}

/* No run of pprof's records is without the small numbers of its fields. */
static bool is_text(const struct text_line *line)
{
    for (size_t i = 0; i < line->length; i++)
        if ((unsigned char)line->start[i] < ESCAPE && line->start[i] != '\t')
            return false;
    return line->length <= FOLDED_LONGEST_LINE;
}

bool folded_is_likely(const uint8_t *bytes, size_t size, bool is_whole)
{
    CLEANUP(text_lines_deinit) struct text_lines lines;
    text_lines_init(&lines, bytes, size);
    for (struct text_line line; text_lines_next(&lines, &line);) {
        if (!is_text(&line))
            return false;
        if (!is_skipped(line))
            return (!line.is_ended && !is_whole) || take_count(&line, &(struct count){0});
    }
    return !is_whole && size <= FOLDED_LONGEST_LINE;
}

/* Checks every line, and finds out which unit the counts need. */
static struct error *survey(struct text_lines lines, bool *has_fractions)
{
    size_t stacks = 0, pairs = 0;
    for (struct text_line line; text_lines_next(&lines, &line);) {
        struct count count;
        if (is_skipped(line))
            continue;
        if (line.length > FOLDED_LONGEST_LINE)
            return error_new("line %zu is longer than the limit of %d bytes", line.number,
                             FOLDED_LONGEST_LINE);
        if (memchr(line.start, '\0', line.length))
            return error_new("line %zu holds a NUL byte", line.number);
        if (!take_count(&line, &count))
            return error_remedy(
                error_new("line %zu does not end in a count of 0 or more", line.number),
                "A line of folded stacks reads 'outer;inner;leaf 12'.");
        *has_fractions |= count.millionths != 0;
        stacks++;
        pairs += take_count(&line, &count);
    }
    if (!stacks)
        return error_new("it holds no stacks");
    if (pairs == stacks)
        return error_remedy(error_new("each line has two counts, as in a differential file"),
                            "Give the two files that it was made from to 'profkit diff'.");
    return NULL;
}

/* Tools mark a frame as the kernel's, a JIT's, inlined or a waker's with an ending like `_[k]`. */
static uint32_t add_location(struct reader *reader, const char *text)
{
    struct profile *const profile = reader->profile;
    const size_t length = strlen(text), mark = strlen("_[k]");
    const char *const ending = length > mark ? text + length - mark : "";
    if (!text_starts_with(ending, "_[") || ending[3] != ']' || !strchr("kjiw01", ending[2]))
        return profile_intern_marker(profile, text);
    const char *const name = string_pool_intern_bytes(&profile->strings, text, length - mark);
    if (ending[2] != 'k')
        return profile_intern_marker(profile, name);
    if (!reader->kernel)
        reader->kernel =
            profile_add_mapping(profile, &(struct profile_mapping){MAPPING_KERNEL, "[kernel]"});
    const struct profile_function function = {name, name, .mapping = reader->kernel};
    const uint32_t location = profile_add_location(profile, reader->kernel, 0);
    profile_set_lines(profile, location,
                      &(struct profile_line){profile_intern_function(profile, &function)}, 1);
    return location;
}

static uint32_t push_frame(struct reader *reader, uint32_t stack, const char *start,
                           const char *end)
{
    while (start < end && isblank((unsigned char)*start))
        start++;
    while (start < end && isblank((unsigned char)end[-1]))
        end--;
    if (start == end)
        return stack;
    const char *const text =
        string_pool_intern_bytes(&reader->profile->strings, start, (size_t)(end - start));
    struct map_entry *const known = map_insert(&reader->locations, (uintptr_t)text);
    known->value = known->value ?: add_location(reader, text);
    return profile_intern_stack(reader->profile, stack, (uint32_t)known->value);
}

/* Keeps the prefixes that this line shares with the one before. */
static void keep_shared_prefixes(struct reader *reader, const struct text_line *line)
{
    size_t kept = 0;
    for (size_t from = 0; kept < reader->prefixes.count; kept++) {
        const size_t end = reader->prefixes.items[kept].end;
        if (end >= line->length || line->start[end] != ';' ||
            memcmp(line->start + from, reader->previous + from, end - from) != 0)
            break;
        from = end;
    }
    reader->prefixes.count = kept;
    reader->previous = line->start;
}

static uint32_t intern_stack(struct reader *reader, const struct text_line *line)
{
    keep_shared_prefixes(reader, line);
    uint32_t stack = reader->prefixes.count ? vector_last(&reader->prefixes).stack : 0;
    for (size_t at = reader->prefixes.count ? vector_last(&reader->prefixes).end + 1 : 0;
         at < line->length;) {
        const char *const stop = memchr(line->start + at, ';', line->length - at);
        const size_t end = stop ? (size_t)(stop - line->start) : line->length;
        stack = push_frame(reader, stack, line->start + at, line->start + end);
        vector_push(&reader->prefixes, {end, stack});
        at = end + 1;
    }
    return stack
               ?: profile_intern_stack(
                      reader->profile, 0,
                      profile_intern_marker(reader->profile, MARKER_STACK_UNKNOWN));
}

static struct error *add_line(struct reader *reader, struct text_line line)
{
    struct profile *const profile = reader->profile;
    struct count count = {0};
    take_count(&line, &count);
    int64_t value = 0;
    if (__builtin_mul_overflow(count.whole, reader->has_fractions ? MILLION : 1, &value) ||
        __builtin_add_overflow(value, count.millionths, &value) ||
        __builtin_add_overflow(value, reader->total, &reader->total))
        return error_new("by line %zu, the counts add up to more than 63 bits", line.number);
    if (!value)
        return NULL;
    *profile_intern_sample(profile, intern_stack(reader, &line), 0) += value;
    if (reader->prefixes.count > PPROF_MOST_DEPTH)
        return error_new("line %zu has more than the limit of %d frames", line.number,
                         PPROF_MOST_DEPTH);
    if (profile->stacks.count > PPROF_MOST_RECORDS)
        return error_new("it is too large: its stacks have more than the limit of %d frames",
                         PPROF_MOST_RECORDS);
    return NULL;
}

static void reader_deinit(struct reader *reader)
{
    profile_destroy(reader->profile);
    map_deinit(&reader->locations);
    vector_deinit(&reader->prefixes);
}

struct error *folded_decode(const uint8_t *bytes, size_t size, struct profile **out)
{
    CLEANUP(text_lines_deinit) struct text_lines lines;
    text_lines_init(&lines, bytes, size);
    CLEANUP(reader_deinit) struct reader reader = {profile_create()};
    TRY(survey(lines, &reader.has_fractions));
    profile_add_value_type(reader.profile, reader.has_fractions ? VALUE_MILLIONTHS : VALUE_SAMPLES,
                           "count");
    profile_set_property(reader.profile, PROPERTY_PROCESS, "folded stacks");
    for (struct text_line line; text_lines_next(&lines, &line);)
        if (!is_skipped(line))
            TRY(add_line(&reader, line));
    if (!reader.total)
        return error_new("all its counts are 0");
    *out = TAKE(reader.profile);
    return NULL;
}
