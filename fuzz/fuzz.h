/* What the fuzzers share. scripts/fuzz builds and runs each fuzz/NAME_fuzzer.c. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What must hold whatever the input is. */
#define REQUIRE(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: does not hold: %s\n", __FILE__, __LINE__, #condition); \
            abort(); \
        } \
    } while (0)

/* The input with a NUL after it, for the caller to free. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(memory_zeroed(size + 1, 1), data, size);
}

/* Every refusal must say something. */
static inline bool fuzz_succeeded(struct error *error)
{
    if (!error)
        return true;
    REQUIRE(*error->message);
    error_destroy(error);
    return false;
}

/* Reads all of a string, so that the sanitizer sees where it ends. */
static inline void fuzz_touch(const char *text)
{
    volatile size_t length __attribute__((unused)) = text ? strlen(text) : 0;
}
