/* Every way to pass something to a function and back. Link it with -z now: the lazy resolver does
 * not keep all registers. */
#include "probe/truth.h"

#include <errno.h>
#include <immintrin.h>
#include <stdarg.h>
#include <unistd.h>

enum { ROUNDS = 4096, ROUNDS_BETWEEN_SLEEPS = 512 };

long count_changes(long flags), uses_red_zone(long value);

PROBED double sums_variadic(int count, ...)
{
    va_list arguments;
    double sum = 0;
    va_start(arguments, count);
    while (count--)
        sum += va_arg(arguments, double);
    va_end(arguments);
    return sum;
}

PROBED long takes_stack_arguments(long a, long b, long c, long d, long e, long f, long g, long h)
{
    BARRIER();
    return a + b + c + d + e + f + 100 * g + 1000 * h;
}

PROBED long double returns_x87(long double value)
{
    BARRIER();
    return value * 3;
}

PROBED __attribute__((target("avx"))) __m256d returns_avx(__m256d value)
{
    BARRIER();
    return _mm256_add_pd(value, value);
}

static __attribute__((target("avx"))) int keeps_avx(double value)
{
    const __m256d result = returns_avx(_mm256_set1_pd(value));
    return result[0] == 2 * value && result[3] == 2 * value;
}

/* Sleeping now and then sends the probes down their slow path. */
PROBED int sets_errno(int value)
{
    if (value % ROUNDS_BETWEEN_SLEEPS == 0)
        usleep(100);
    errno = value;
    return value;
}

/* With -fipa-ra, gcc keeps the caller's values in the registers that this leaves alone. */
static __attribute__((noinline)) long spares_registers(long value)
{
    __asm__ volatile("" : "+r"(value));
    return value + 1;
}

static __attribute__((noinline)) long relies_on_them(long a, long b, long c, long d)
{
    const long first = spares_registers(a);
    return first + b * spares_registers(c) + d;
}

static long uses_static_chain(long value)
{
#ifdef __clang__
    return value + 1;
#else
    /* clang-format off */
    __attribute__((noipa)) long nested(void) { return value + 1; }
    /* clang-format on */
    return nested();
#endif
}

int main(void)
{
    const int has_avx = __builtin_cpu_supports("avx");
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(sets_errno(i) == i && errno == i);
        if (i % 64 == 0)
            spin_ns(10000);
        CHECK(count_changes(i) == 0 && uses_red_zone(i) == i);
        CHECK(sums_variadic(3, 1.5, 2.5, (double)i) == i + 4);
        CHECK(takes_stack_arguments(1, 1, 1, 1, 1, 1, i, 2) == 2006 + 100 * i);
        CHECK(returns_x87(i + 0.5L) == 3 * i + 1.5L && (!has_avx || keeps_avx(i)));
        CHECK(relies_on_them(i, i + 1, 2, i + 2) == 5 * i + 6 && uses_static_chain(i) == i + 1);
    }
    expect_calls("changes_nothing", ROUNDS);
    expect_calls("sums_variadic", ROUNDS);
    expect_calls("takes_stack_arguments", ROUNDS);
    expect_calls("returns_x87", ROUNDS);
    expect_calls("returns_avx", has_avx ? ROUNDS : 0);
    expect_calls("sets_errno", ROUNDS);
    return 0;
}
