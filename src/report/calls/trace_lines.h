/* dapptrace's lines. A busy thread makes tens of millions a second, so nothing here uses printf. */
#pragma once

#include "base/line_output.h"
#include "profile/traced_event.h"

struct trace_columns {
    bool thread, time, elapsed, cpu, module, indent;
};

struct shown_function {
    char *text; /* the module's column and then the name, both escaped */
    size_t module_size, name_size;
};

struct trace_lines {
    struct trace_columns columns;
    struct line_output output;
    VECTOR(struct shown_function) functions; /* by id, once they have been seen */
    bool has_heading;
};

void trace_lines_init(struct trace_lines *lines, struct trace_columns columns, int fd);
/* The line waits in `output`, for the caller to flush. */
void trace_lines_write(struct trace_lines *lines, const struct traced_event *event);
void trace_lines_deinit(struct trace_lines *lines);
