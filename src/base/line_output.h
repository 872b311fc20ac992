/* Writes many lines to a descriptor as they come. No line is cut by what another process writes to
 * the same pipe, unless it is longer than PIPE_BUF. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>

struct line_output {
    int fd;
    bool is_pipe;
    int errnum; /* of the write that failed; later lines are thrown away */
    VECTOR(char) text;
};

void line_output_init(struct line_output *output, int fd);
/* Room for that many bytes of whole lines. `line_output_commit` then takes their end. */
char *line_output_reserve(struct line_output *output, size_t size);
void line_output_flush(struct line_output *output);
/* It does not flush, and leaves the descriptor open. */
void line_output_deinit(struct line_output *output);

static inline void line_output_commit(struct line_output *output, const char *end)
{
    output->text.count = (size_t)(end - output->text.items);
}
