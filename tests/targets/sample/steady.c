/* Usage: steady [ROUNDS]. Does a fixed amount of work, and prints the seconds that it took. */
#include "timing.h"

KEEP static uint64_t mix(uint64_t value, int depth)
{
    for (int i = 0; i < 1000; i++)
        value = value * 6364136223846793005U + (value >> 29);
    return depth ? mix(value, depth - 1) + 1 : value;
}

int main(int argc, char **argv)
{
    const double start = now();
    uint64_t value = 1;
    for (long round = (long)argument(argc, argv, 1, 20000); round > 0; round--)
        value = mix(value, 15);
    printf("%f\n", now() - start);
    return value == 0;
}
