#include "report/calls/trace_lines.h"

#include "base/clock.h"
#include "base/text.h"

#include <endian.h>

enum {
    ID_WIDTH = 7,
    TIME_WIDTH = 10,
    MODULE_WIDTH = 20,
    DEEPEST_INDENT = 100,
    /* All but the function's own text. */
    LONGEST_LINE = 256 + 2 * DEEPEST_INDENT,
};

#define PUT(at, literal) ((char *)mempcpy(at, literal, sizeof(literal) - 1))

void trace_lines_init(struct trace_lines *lines, struct trace_columns columns, int fd)
{
    *lines = (struct trace_lines){columns};
    line_output_init(&lines->output, fd);
}

static char *put_spaces(char *at, size_t count)
{
    return (char *)memset(at, ' ', count) + count;
}

/* On the right of a field, which grows if it must. */
static inline char *put_decimal(char *at, uint64_t value, size_t width)
{
    size_t digits = 1;
    for (uint64_t power = 10; digits < 20 && value >= power; power *= 10)
        digits++;
    put_spaces(at, width);
    char *const end = at + MAX(digits, width);
    for (at = end; digits--; value /= 10)
        *--at = (char)('0' + value % 10);
    return end;
}

/* Spreads the eight nibbles over eight bytes, and makes a digit of each at once. */
static uint64_t hex_digits(uint32_t value)
{
    const uint64_t each = UINT64_MAX / 0xff;
    uint64_t spread = value;
    spread = (spread | spread << 16) & UINT64_C(0x0000ffff0000ffff);
    spread = (spread | spread << 8) & UINT64_C(0x00ff00ff00ff00ff);
    spread = (spread | spread << 4) & 0xf * each;
    const uint64_t letters = (spread + 6 * each) >> 4 & each;
    return htobe64(spread + '0' * each + letters * ('a' - '0' - 10));
}

/* It may write beyond its end, as far as the longest number would. */
static char *put_hex(char *at, uint64_t value)
{
    const int zeroes = __builtin_clzll(value | 1) / 4;
    value <<= 4 * zeroes;
    const uint64_t first = hex_digits((uint32_t)(value >> 32)),
                   second = hex_digits((uint32_t)value);
    at = PUT(at, "0x");
    memcpy(at, &first, sizeof first);
    memcpy(at + sizeof first, &second, sizeof second);
    return at + 16 - zeroes;
}

static char *put_time(char *at, int64_t ns)
{
    at = ns < 0 ? PUT(put_spaces(at, TIME_WIDTH - 1), ".")
                : put_decimal(at, (uint64_t)ns / NS_PER_US, TIME_WIDTH);
    return PUT(at, " ");
}

static char *put_thread(char *at, const struct traced_event *event)
{
    if (!event->tid)
        return PUT(put_spaces(at, ID_WIDTH - 1), "./.       ");
    at = PUT(put_decimal(at, (uint32_t)event->pid, ID_WIDTH), "/");
    char *const field_end = put_spaces(at, ID_WIDTH);
    at = put_decimal(at, (uint32_t)event->tid, 0);
    return PUT(MAX(at, field_end), " ");
}

static void write_heading(struct trace_lines *lines)
{
    const struct trace_columns *const columns = &lines->columns;
    char *const start = line_output_reserve(&lines->output, LONGEST_LINE), *at = start;
    at = columns->thread ? PUT(at, "    PID/TID     ") : at;
    at = columns->time ? PUT(at, "  RELATIVE ") : at;
    at = columns->elapsed ? PUT(at, "   ELAPSED ") : at;
    at = columns->cpu ? PUT(at, "       CPU ") : at;
    at = columns->module ? PUT(at, "MODULE               ") : at;
    if (at != start)
        line_output_commit(&lines->output, PUT(at, "CALL(args) = return\n"));
    lines->has_heading = true;
}

static const struct shown_function *shown(struct trace_lines *lines,
                                          const struct traced_function *function)
{
    static char blank[MODULE_WIDTH + 2] = "                     ";
    static const struct shown_function none = {blank, MODULE_WIDTH + 1};
    if (!function)
        return &none;
    if (function->id >= lines->functions.count)
        vector_resize(&lines->functions, (size_t)function->id + 1);
    struct shown_function *const known = &lines->functions.items[function->id];
    if (!known->text) {
        AUTO_FREE char *module = text_escaped(function->module, NULL);
        AUTO_FREE char *name = text_escaped(function->name, NULL);
        known->text = string_format("%-*s %s", MODULE_WIDTH, module, name);
        known->name_size = strlen(name);
        known->module_size = strlen(known->text) - known->name_size;
    }
    return known;
}

static char *put_arguments(char *at, const uint64_t *arguments)
{
    if (!arguments)
        return PUT(at, "(?, ?, ?)");
    at = put_hex(PUT(at, "("), arguments[0]);
    for (size_t i = 1; i < TRACED_ARGUMENT_COUNT; i++)
        at = put_hex(PUT(at, ", "), arguments[i]);
    return PUT(at, ")");
}

static char *put_call(char *at, const struct traced_event *event,
                      const struct shown_function *shown)
{
    static const char *const remarks[] = {
        [TRACED_TAIL_CALL] = " (tail call)",
        [TRACED_LEFT] = " (left by an exception, longjmp or coroutine switch)",
        [TRACED_UNFINISHED] = " (unfinished)",
        [TRACED_END_UNSEEN] = " (end not seen)"};
    const bool is_start = event->kind == TRACED_START || event->kind == TRACED_START_ONLY;
    at = is_start ? PUT(at, "-> ") : PUT(at, "<- ");
    at = mempcpy(at, shown->text + shown->module_size, shown->name_size);
    if (is_start)
        at = put_arguments(at, event->arguments);
    else if (event->kind == TRACED_RETURN)
        at = put_hex(PUT(at, " = "), event->number);
    else
        at = stpcpy(at, remarks[event->kind]);
    if (event->kind == TRACED_START_ONLY)
        return PUT(at, " (only counted)");
    return event->is_resumed ? PUT(at, " (resumed)") : at;
}

static char *put_dropped(char *at, uint64_t count)
{
    at = put_decimal(PUT(at, "-- "), count, 0);
    return count == 1 ? PUT(at, " call dropped --") : PUT(at, " calls dropped --");
}

void trace_lines_write(struct trace_lines *lines, const struct traced_event *event)
{
    const struct trace_columns *const columns = &lines->columns;
    if (!lines->has_heading)
        write_heading(lines);
    const struct shown_function *const function = shown(lines, event->function);
    char *at = line_output_reserve(&lines->output,
                                   LONGEST_LINE + function->module_size + function->name_size);
    at = columns->thread ? put_thread(at, event) : at;
    at = columns->time ? put_time(at, event->time_ns) : at;
    at = columns->elapsed ? put_time(at, event->elapsed_ns) : at;
    at = columns->cpu ? put_time(at, event->cpu_ns) : at;
    at = columns->module ? mempcpy(at, function->text, function->module_size) : at;
    at = columns->indent ? put_spaces(at, 2 * (size_t)MIN(event->depth, DEEPEST_INDENT)) : at;
    at = event->kind == TRACED_DROPPED ? put_dropped(at, event->number)
                                       : put_call(at, event, function);
    line_output_commit(&lines->output, PUT(at, "\n"));
}

void trace_lines_deinit(struct trace_lines *lines)
{
    vector_for_each (function, &lines->functions)
        free(function->text);
    vector_deinit(&lines->functions);
    line_output_deinit(&lines->output);
}
