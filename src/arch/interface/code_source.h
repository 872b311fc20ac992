/* How an architecture gets at the code and data of a target. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns how many bytes could be read. */
typedef size_t memory_reader(void *context, uint64_t address, void *buffer, size_t size);

/* A whole function. Its bytes must stay where they are for as long as their reader lives. */
struct code_span {
    uint64_t start; /* run-time */
    const uint8_t *bytes;
    size_t size;
};

struct code_source {
    /* False for code in no known function, which is then read through `read` each time. */
    bool (*function_at)(void *context, uint64_t address, struct code_span *out);
    memory_reader *read;
    void *context;
};
