#include "report/short_name.h"

#include "base/text.h"
#include "base/vector.h"

#include <ctype.h>

#define ELLIPSIS "…"

/* A part of the name that may be left out. */
struct span {
    size_t start, end;
    size_t depth; /* of a list, from 1; 0 for a path of modules, which leaves no ellipsis */
};

struct spans {
    struct span *items;
    size_t count, capacity;
};

struct bracket {
    size_t position;
    char closer;
    bool is_list;
};

static bool is_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

/* The length of the word at `text`. An operator's brackets are part of its name. */
static size_t word_length(const char *text)
{
    static const char *const operators[] = {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
                                            ">>", "<=", ">=",  "->",  "<",   ">"};
    size_t length = 0;
    while (is_word(text[length]))
        length++;
    if (length == strlen("operator") && text_starts_with(text, "operator"))
        for (size_t i = 0; i < COUNT_OF(operators); i++)
            if (text_starts_with(text + length, operators[i]))
                return length + strlen(operators[i]);
    return length;
}

/* Other brackets are scopes or names: `<T as Trait>::f`, `main.(*T).f`, `{lambda()#1}`. */
static bool opens_list(const char *name, size_t at)
{
    if (!at || name[at] == '{' || text_starts_with(name + at, "(anonymous ") ||
        text_starts_with(name + at, "<impl "))
        return false;
    if (name[at] == '<' && name[at - 1] == ' ') /* as in `operator<< <char>` */
        return at > 1 && name[at - 2] == '<';
    return !strchr(" .<", name[at - 1]) || (name[at] == '(' && name[at - 1] == '<');
}

static void find_spans(const char *name, struct spans *spans)
{
    static const char openers[] = "<([{", closers[] = ">)]}";
    AUTO_VECTOR(struct bracket) open = {0};
    size_t lists = 0; /* among the open brackets */
    for (size_t at = 0; name[at];) {
        const size_t word = word_length(name + at);
        const char *const opener = strchr(openers, name[at]);
        if (word && open.count && !lists && text_starts_with(name + at + word, "::") &&
            is_word(name[at + word + 2])) {
            vector_push(spans, {at, at + word + 2});
        } else if (opener) {
            vector_push(&open, {at, closers[opener - openers], opens_list(name, at)});
            lists += vector_last(&open).is_list;
        } else if (open.count && name[at] == vector_last(&open).closer) {
            const struct bracket bracket = open.items[--open.count];
            if (bracket.is_list && at - bracket.position > 2)
                vector_push(spans, {bracket.position + 1, at, lists});
            lists -= bracket.is_list;
        }
        at += word ?: text_starts_with(name + at, "->") ? 2 : 1;
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *const a = left, *const b = right;
    return COMPARE(b->depth, a->depth)
               ?: COMPARE(b->end - b->start, a->end - a->start) ?: COMPARE(a->start, b->start);
}

/* Copies the name from `start` to `end`, if `out` is not NULL, and returns its characters.
 * `elided` holds, at the start of each span that is left out, that span. */
static size_t render(const char *name, const struct span *const *elided, size_t start, size_t end,
                     char *out)
{
    size_t characters = 0;
    while (start < end) {
        const struct span *const span = elided[start];
        characters += span ? span->depth > 0 : starts_character(name[start]);
        if (out && !span)
            *out++ = name[start];
        else if (out && span->depth)
            out = stpcpy(out, ELLIPSIS);
        start = span ? span->end : start + 1;
    }
    return characters;
}

static char *elide_spans(const char *name, size_t width)
{
    const size_t size = strlen(name);
    AUTO_FREE struct spans spans = {0};
    find_spans(name, &spans);
    vector_sort(&spans, compare_spans);
    AUTO_FREE const struct span **elided = memory_zeroed(size + 1, sizeof(struct span *));
    size_t length = count_characters(name);
    for (size_t i = 0; i < spans.count && length > width; i++) {
        const struct span *const span = &spans.items[i];
        length -= render(name, elided, span->start, span->end, NULL) - (span->depth > 0);
        elided[span->start] = span;
    }
    char *const result = memory_zeroed(size + spans.count * strlen(ELLIPSIS) + 1, 1);
    render(name, elided, 0, size, result);
    return result;
}

/* The longest end of `name` that fits. It starts with a whole scope, if that fills half the room.
 */
static const char *fitting_end(const char *name, size_t room)
{
    const char *end = name + strlen(name);
    for (size_t characters = 0; characters < room;)
        characters += starts_character(*--end);
    const size_t half = strlen(end) / 2;
    for (const char *at = end; at <= end + half; at++)
        if (text_starts_with(at, "::") || at[-1] == ' ' || *at == '/' || *at == '.')
            return at;
    return end;
}

char *short_name(const char *name, size_t width)
{
    width = MAX(width, 1);
    if (count_characters(name) <= width)
        return string_copy(name);
    AUTO_FREE char *shorter = elide_spans(name, width);
    /* A compiler's note on a copy of the function would crowd out its name. */
    char *const note = strstr(shorter, " [clone ");
    if (note && count_characters(shorter) > width)
        *note = '\0';
    if (count_characters(shorter) <= width)
        return TAKE(shorter);
    return string_format(ELLIPSIS "%s", fitting_end(shorter, width - 1));
}
