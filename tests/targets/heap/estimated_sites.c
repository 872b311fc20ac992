/* Sites that each take as many megabytes as the argument says, in sizes that mislead a sampler
 * which counts calls, or bytes at a fixed stride. */
#include "heap/own_books.h"

enum { MEGABYTE = 1 << 20, EVERY = 512 * 1024, SMALL = 4096, TINY_BLOCKS = 1000000 };

static long total;

SITE void tiny(void)
{
    for (long taken = 0; taken < total; taken += 64)
        give(TAKE(64));
}

SITE void huge(void)
{
    for (int i = 0; i < 4; i++)
        TAKE(total / 4);
}

SITE void as_large_as_the_interval(void)
{
    for (long taken = 0; taken < total; taken += EVERY)
        TAKE(EVERY);
}

SITE void first_of_pair(void)
{
    give(TAKE(SMALL));
}

SITE void second_of_pair(void)
{
    give(TAKE(SMALL));
}

SITE void rare_and_large(void)
{
    give(TAKE(EVERY / 2));
}

SITE void frequent_and_small(void)
{
    for (long taken = 0; taken < EVERY / 2; taken += SMALL)
        give(TAKE(SMALL));
}

SITE void million_tiny(void)
{
    for (long i = 0; i < TINY_BLOCKS; i++)
        TAKE(16);
}

SITE void one_huge(void)
{
    TAKE(16 * TINY_BLOCKS);
}

int main(int count, char **arguments)
{
    total = count > 1 ? atol(arguments[1]) * MEGABYTE : 0;
    if (!total) {
        million_tiny();
        one_huge();
    } else {
        tiny();
        huge();
        as_large_as_the_interval();
    }
    for (long taken = 0; taken < total; taken += SMALL) {
        first_of_pair();
        second_of_pair();
    }
    for (long taken = 0; taken < total; taken += EVERY / 2) {
        rare_and_large();
        frequent_and_small();
    }
    print_sites();
    return 0;
}
