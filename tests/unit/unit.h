/* cmocka, and a seeded generator for property tests. */
#pragma once

#include "base/error.h"
#include "base/hash.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...) \
    int main(void) \
    { \
        const struct CMUnitTest tests[] = {__VA_ARGS__}; \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

#define assert_no_error(call) \
    do { \
        const struct error *const unexpected = (call); \
        if (unexpected) \
            fail_msg("%s", unexpected->message); \
    } while (0)

static inline uint64_t random_next(uint64_t *seed)
{
    return hash_word(hash_word(++*seed));
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return random_next(seed) % bound;
}
