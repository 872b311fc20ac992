/* Names, files and lines of frames.
 *
 * A code object may be freed, and another take its address, and its strings those of the old
 * strings. So the texts themselves are read again at every look, all in one system call. */
#pragma once

#include "runtimes/python/frame_chain.h"

/* All zeroes is empty. */
struct python_codes {
    struct map notes; /* by address */
    size_t table_bytes;
};

struct python_place {
    uint32_t function, line;
    bool is_hidden;     /* the interpreter's own frame, which tracebacks leave out too */
    bool starts_thread; /* its first variable is the `threading.Thread` */
};

void python_codes_deinit(struct python_codes *codes);
/* Call it first, once a look. */
void python_codes_fetch(struct python_codes *codes, struct python_view *view,
                        const struct python_chain *chain);
/* False if the frame with that index fails a check. */
bool python_codes_place(struct python_codes *codes, struct python_view *view,
                        const struct python_chain *chain, size_t index, struct python_place *out);
