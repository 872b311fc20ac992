#include "place/placement.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    LARGEST_FILE = 256 * 1024 * 1024,
    MOST_WORDS = 10,
    MOST_NUMBERS = 3,
    LARGEST_COUNT = INT32_MAX
};

struct parser {
    struct placement *placement;
    size_t line;
    size_t distribute_line;
    uint64_t numbers[MOST_NUMBERS]; /* of the current line */
};

static struct error *set_count(uint64_t *count, uint64_t value, const char *what)
{
    if (!value || value > LARGEST_COUNT)
        return error_new("the number of %s must be from 1 to %d", what, LARGEST_COUNT);
    if (*count && *count != value)
        return error_new("the number of %s was already given as %" PRIu64, what, *count);
    *count = value;
    return NULL;
}

static struct error *take_memories(struct parser *parser)
{
    return set_count(&parser->placement->memory_count, parser->numbers[0], "memories");
}

static struct error *take_threads(struct parser *parser)
{
    return set_count(&parser->placement->thread_count, parser->numbers[0], "threads");
}

static struct error *take_run(struct parser *parser)
{
    vector_push(&parser->placement->threads,
                {parser->numbers[0], parser->numbers[1], parser->line});
    return NULL;
}

static struct error *take_distribute(struct parser *parser)
{
    parser->placement->distributes = true;
    parser->distribute_line = parser->line;
    return NULL;
}

static struct error *take_range(struct parser *parser)
{
    const uint64_t *const numbers = parser->numbers;
    if (numbers[0] >= numbers[1])
        return error_new("the range's start, 0x%" PRIx64 ", is not below its end, 0x%" PRIx64,
                         numbers[0], numbers[1]);
    vector_push(&parser->placement->ranges, {numbers[0], numbers[1], numbers[2], parser->line});
    return NULL;
}

/* Words in capitals stand for numbers. */
static const struct statement {
    const char *words[MOST_WORDS];
    size_t least_words; /* the line may also end after this many */
    struct error *(*take)(struct parser *parser);
} STATEMENTS[] = {
    {{"memories", "M", "in", "topology", "cube"}, 2, take_memories},
    {{"threads", "T"}, 2, take_threads},
    {{"run", "thread", "T", "on", "memory", "M"}, 6, take_run},
    {{"distribute", "threads", "across", "memories"}, 2, take_distribute},
    {{"place", "range", "LO", "to", "HI", "on", "memory", "M"}, 8, take_range},
};

static struct error *explain(struct error *error, const struct statement *statement)
{
    char *form = string_copy(statement->words[0]);
    for (size_t i = 1; statement->words[i]; i++) {
        AUTO_FREE char *so_far = form;
        form = string_format("%s %s", so_far, statement->words[i]);
    }
    error = error_remedy(error, "The form is: %s", form);
    free(form);
    return error;
}

static struct error *match(struct parser *parser, const struct statement *statement,
                           char *const *words, size_t count)
{
    size_t numbers = 0;
    for (size_t i = 1; i < count; i++) {
        const char *const wanted = statement->words[i];
        if (!wanted)
            return error_new("'%.40s' follows the end of the statement", words[i]);
        if (!isupper((unsigned char)*wanted) && !text_equal(words[i], wanted))
            return error_new("expected '%s', not '%.40s'", wanted, words[i]);
        if (isupper((unsigned char)*wanted) && !number_parse(words[i], &parser->numbers[numbers++]))
            return error_new("expected a number (decimal, or hex after 0x), not '%.40s'", words[i]);
    }
    if (statement->words[count] && count != statement->least_words)
        return error_new("the line ends before '%s'", statement->words[count]);
    return NULL;
}

static struct error *parse_line(struct parser *parser, char *line)
{
    static const char NO_BREAK_SPACE[] = "\xc2\xa0"; /* comes with text from a web page */
    line[strcspn(line, "#")] = '\0';
    for (char *at = line; (at = strstr(at, NO_BREAK_SPACE));)
        memset(at, ' ', strlen(NO_BREAK_SPACE));
    for (char *at = line; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    char *words[MOST_WORDS - 1];
    size_t count = 0;
    for (char *word; count < COUNT_OF(words) && (word = strsep(&line, " \t\f\v"));)
        if (*word)
            words[count++] = word;
    if (!count)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(STATEMENTS); i++) {
        if (text_equal(words[0], STATEMENTS[i].words[0])) {
            struct error *const error = match(parser, &STATEMENTS[i], words, count);
            return error ? explain(error, &STATEMENTS[i]) : STATEMENTS[i].take(parser);
        }
    }
    return error_remedy(error_new("unknown statement '%.40s'", words[0]),
                        "A line starts with memories, threads, run, distribute, place or #.");
}

static struct error *check_number(uint64_t number, uint64_t count, const char *what, size_t line)
{
    if (number < (count ?: LARGEST_COUNT))
        return NULL;
    return error_new("line %zu: there is no %s %" PRIu64 ": they are numbered from 0 to %" PRIu64,
                     line, what, number, (count ?: LARGEST_COUNT) - 1);
}

static int by_thread(const void *left, const void *right)
{
    const struct placed_thread *const a = left, *const b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->line, b->line);
}

static struct error *check_threads(struct placement *placement)
{
    vector_sort(&placement->threads, by_thread);
    vector_for_each (thread, &placement->threads) {
        TRY(check_number(thread->thread, placement->thread_count, "thread", thread->line));
        TRY(check_number(thread->memory, placement->memory_count, "memory", thread->line));
        if (thread > placement->threads.items && thread[-1].thread == thread->thread &&
            thread[-1].memory != thread->memory)
            return error_new("line %zu: line %zu already runs thread %" PRIu64 " on another memory",
                             thread->line, thread[-1].line, thread->thread);
    }
    return NULL;
}

static int by_start(const void *left, const void *right)
{
    const struct placed_range *const a = left, *const b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->line, b->line);
}

/* Ranges that overlap on one memory are joined. */
static struct error *check_ranges(struct placement *placement)
{
    vector_sort(&placement->ranges, by_start);
    size_t kept = 0;
    vector_for_each (range, &placement->ranges) {
        TRY(check_number(range->memory, placement->memory_count, "memory", range->line));
        struct placed_range *const last = kept ? &placement->ranges.items[kept - 1] : NULL;
        if (!last || range->start >= last->end)
            placement->ranges.items[kept++] = *range;
        else if (range->memory != last->memory)
            return error_new("line %zu: the range overlaps that of line %zu, on another memory",
                             MAX(range->line, last->line), MIN(range->line, last->line));
        else if (range->end > last->end)
            *last = (struct placed_range){last->start, range->end, range->memory, range->line};
    }
    placement->ranges.count = kept;
    return NULL;
}

static struct error *check(const struct parser *parser)
{
    struct placement *const placement = parser->placement;
    if (placement->distributes && (!placement->memory_count || !placement->thread_count))
        return error_new("line %zu: distributing needs a 'memories' and a 'threads' line",
                         parser->distribute_line);
    if (!placement->memory_count && !placement->thread_count && !placement->threads.count &&
        !placement->ranges.count)
        return error_new("it has no statements");
    TRY(check_threads(placement));
    return check_ranges(placement);
}

struct error *placement_parse(const char *text, size_t size, struct placement *out)
{
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    *out = (struct placement){0};
    if (memchr(text, '\0', size))
        return error_remedy(error_new("it is not plain text"),
                            "If it is UTF-16, save it as UTF-8.");
    AUTO_FREE char *copy = string_format("%.*s", (int)size, text);
    struct parser parser = {.placement = out};
    for (char *line = copy, *next; *line; line = next) {
        char *const end = line + strcspn(line, "\r\n");
        next = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        parser.line++;
        line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        TRY(error_wrap(parse_line(&parser, line), "line %zu", parser.line));
    }
    return check(&parser);
}

struct error *placement_read(const char *path, struct placement *out)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    *out = (struct placement){0};
    TRY(file_read(path, LARGEST_FILE, &text, &size));
    return error_wrap(placement_parse(text, size, out), "%s", path);
}
