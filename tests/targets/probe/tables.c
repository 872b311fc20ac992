/* Switches of several shapes, whose cases are short and fall into each other. */
#include "probe/truth.h"

#include <unistd.h>

static volatile unsigned char cells[8];

#define CASES \
    case 6: \
        cells[6]++; \
    case 5: \
        cells[5]++; \
    case 4: \
        cells[4]++; \
    case 3: \
        cells[3]++; \
    case 2: \
        cells[2]++; \
    case 1: \
        cells[1]++; \
    case 0: \
        break;

PROBED void checked(unsigned n)
{
    switch (n) {
        CASES
    default:
        cells[0]++;
    }
}

PROBED void masked(unsigned n)
{
    switch (n & 7) {
    default:
        cells[7]++;
        CASES
    }
}

PROBED void unchecked(unsigned n)
{
    switch (n) {
        CASES
    default:
        __builtin_unreachable();
    }
}

/* It has no frame, and two computed jumps of which one leaves it. */
PROBED int switches_and_leaves(unsigned n, int (*next)(useconds_t), useconds_t argument)
{
    switch (n) {
        CASES
    default:
        return next(argument);
    }
    return 0;
}

int main(void)
{
    enum { ROUNDS = 210 };
    for (unsigned i = 0; i < ROUNDS; i++) {
        checked(i % 10);
        masked(i);
        unchecked(i % 7);
        switches_and_leaves(i % 7, usleep, 0);
    }
    switches_and_leaves(7, usleep, 300000);
    for (size_t i = 0; i < sizeof cells; i++)
        printf("%u\n", cells[i]);
    expect_calls("checked", ROUNDS);
    expect_calls("masked", ROUNDS);
    expect_calls("unchecked", ROUNDS);
    expect_calls("switches_and_leaves", ROUNDS + 1);
    return 0;
}
