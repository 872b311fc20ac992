/* Usage: branching SECONDS. Nearly every sample has a stack of its own. */
#include "timing.h"

static void descend(unsigned path, int depth);

KEEP static void left(unsigned path, int depth)
{
    descend(path, depth);
}
KEEP static void right(unsigned path, int depth)
{
    descend(path, depth);
}

static inline __attribute__((always_inline)) void descend(unsigned path, int depth)
{
    if (depth == 0)
        count_to(20000);
    else if (path & 1)
        left(path >> 1, depth - 1);
    else
        right(path >> 1, depth - 1);
}

int main(int argc, char **argv)
{
    unsigned seed = 1;
    for (const double end = now() + argument(argc, argv, 1, 1); now() < end;)
        descend(rand_r(&seed), 20);
    return 0;
}
