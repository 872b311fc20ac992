#include "profile/pprof/drop_frames.h"

#include "base/text.h"
#include "profile/merge.h"

#include <ctype.h>
#include <regex.h>

enum { LONGEST_PATTERN = 4096, DEEPEST_GROUP = 8 };

/* The length of the bracket expression at `text`, or 0 if POSIX would read it in another way. */
static size_t class_length(const char *text)
{
    const size_t first = 1 + (text[1] == '^');
    const size_t length = first + strcspn(text + first, "]\\");
    return length > first && text[length] == ']' ? length + 1 : 0;
}

static const char *posix_escape(char letter)
{
    return letter == 'd'   ? "[0-9]"
           : letter == 'w' ? "[A-Za-z0-9_]"
           : letter == 's' ? "[ \t]"
                           : NULL;
}

/* Turns RE2's syntax into POSIX's, anchored. The pattern is from a file, and regcomp takes
 * exponential time on counts, anchors and repeated groups; so anchors, which say nothing in a match
 * of the whole, are left out, and the others give NULL. The caller frees the result. */
static char *translate(const char *pattern)
{
    if (strlen(pattern) > LONGEST_PATTERN)
        return NULL;
    AUTO_FREE char *posix = memory_zeroed(strlen(pattern) + 1, sizeof "[A-Za-z0-9_]");
    char *out = stpcpy(posix, "^(");
    bool may_repeat = false;
    int depth = 0;
    for (const char *at = pattern; *at; at++) {
        const bool repeats = strchr("*+?", *at);
        const bool follows_group = out[-1] == ')' && !may_repeat;
        if (*at == '^' || *at == '$')
            continue;
        if (*at == '{' || (repeats && !may_repeat && !(follows_group && *at == '?')))
            return NULL;
        may_repeat = !repeats && !strchr("(|)", *at);
        depth += (*at == '(') - (*at == ')');
        if (depth < 0 || depth > DEEPEST_GROUP || (*at == '[' && !class_length(at)))
            return NULL;
        if (*at == '\\' && posix_escape(at[1])) {
            out = stpcpy(out, posix_escape(*++at));
        } else if (*at == '\\') {
            if (!ispunct((unsigned char)*++at))
                return NULL;
            if (!strchr("<>`'", *at)) /* glibc takes these for anchors */
                *out++ = '\\';
            *out++ = *at;
        } else if (*at == '[') {
            out = mempcpy(out, at, class_length(at));
            at += class_length(at) - 1;
        } else {
            *out++ = *at;
            at += text_starts_with(at, "(?:") ? 2 : repeats && at[1] == '?';
        }
    }
    stpcpy(out, ")$");
    return TAKE(posix);
}

static size_t length_without_arguments(const char *name)
{
    const char *at = name;
    while (*(at = strchrnul(at, '('))) {
        const bool is_operator = at - name >= (ptrdiff_t)strlen("operator") &&
                                 text_starts_with(at - strlen("operator"), "operator()");
        if (!is_operator && !text_starts_with(at, "(anonymous namespace)"))
            break;
        at++;
    }
    return (size_t)(at - name);
}

/* Sets `marks` to `value` for the functions that match. False if the pattern cannot be used. */
static bool mark_functions(const struct profile *profile, const char *pattern, bool value,
                           bool *marks)
{
    if (!pattern)
        return true;
    AUTO_FREE char *posix = translate(pattern);
    regex_t expression;
    if (!posix || regcomp(&expression, posix, REG_EXTENDED | REG_NOSUB))
        return false;
    for (size_t id = 1; id < profile->functions.count; id++) {
        const char *name = profile->functions.items[id].name;
        name += *name == '.';
        AUTO_FREE char *bare = string_format("%.*s", (int)length_without_arguments(name), name);
        if (*bare && regexec(&expression, bare, 0, NULL, 0) == 0)
            marks[id] = value;
    }
    regfree(&expression);
    return true;
}

/* The location without its outermost dropped call and what is inlined in that; 0 if nothing is
 * left. */
static uint32_t shorten_location(struct profile *profile, uint32_t id, const bool *is_dropped)
{
    const struct profile_location location = profile->locations.items[id];
    uint32_t first = location.line_count;
    while (first && !is_dropped[location.lines[first - 1].function])
        first--;
    if (!first)
        return id;
    if (first == location.line_count)
        return 0;
    const uint32_t shorter = profile_add_location(profile, location.mapping, location.address);
    profile_set_lines(profile, shorter, location.lines + first, location.line_count - first);
    return shorter;
}

struct cut_stack {
    uint32_t id;
    bool has_begun; /* it has a frame that is not to be dropped */
    bool has_ended;
};

/* Leaves samples that are now alike apart, and the index of samples stale. */
static void cut_stacks(struct profile *profile, const bool *is_dropped)
{
    const size_t location_count = profile->locations.count, stack_count = profile->stacks.count;
    AUTO_FREE uint32_t *shorter = memory_zeroed(location_count, sizeof *shorter);
    for (uint32_t id = 1; id < location_count; id++)
        shorter[id] = shorten_location(profile, id, is_dropped);
    AUTO_FREE struct cut_stack *cuts = memory_zeroed(stack_count, sizeof *cuts);
    for (uint32_t id = 1; id < stack_count; id++) {
        const struct profile_stack stack = profile->stacks.items[id];
        const uint32_t location = shorter[stack.location];
        struct cut_stack cut = cuts[stack.caller];
        if (!cut.has_ended && (location || !cut.has_begun))
            cut.id = profile_intern_stack(profile, cut.id, location ?: stack.location);
        cut.has_ended |= cut.has_begun && location != stack.location;
        cut.has_begun |= location == stack.location;
        cuts[id] = cut;
    }
    vector_for_each (sample, &profile->samples)
        sample->stack = cuts[sample->stack].id;
}

void profile_drop_frames(struct profile **profile)
{
    const char *const drop = profile_property(*profile, PROPERTY_DROP_FRAMES);
    const char *const keep = profile_property(*profile, PROPERTY_KEEP_FRAMES);
    if (!drop)
        return;
    profile_remove_property(*profile, PROPERTY_DROP_FRAMES);
    profile_remove_property(*profile, PROPERTY_KEEP_FRAMES);
    AUTO_FREE bool *is_dropped = memory_zeroed((*profile)->functions.count, sizeof *is_dropped);
    if (!mark_functions(*profile, drop, true, is_dropped) ||
        !mark_functions(*profile, keep, false, is_dropped)) {
        profile_warn(*profile, "The profile's drop_frames or keep_frames is too long or too "
                               "complex a pattern, so no frames were dropped.");
        return;
    }
    cut_stacks(*profile, is_dropped);
    profile_keep_only(profile, NULL);
}
