/* Puts one process's Python frames among its native ones. It needs no file, only memory. */
#pragma once

#include "runtimes/python/code_objects.h"
#include "runtimes/python/threads.h"

/* Set the first three members of `view`, and `map`; the rest starts as zeroes. */
struct python_reader {
    struct python_view view;
    struct python_code_map map;
    struct python_threads threads;
    struct python_codes codes;
    struct python_chain chain;
};

void python_reader_deinit(struct python_reader *reader);
/* These two are as in `struct runtime_class`. */
void python_reader_describe(struct python_reader *reader, const struct runtime_sample *sample,
                            struct runtime_edits *edits);
pid_t python_reader_gil_holder(struct python_reader *reader, uint64_t gil);
