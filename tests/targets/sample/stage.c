/* Usage: stage source BLOCKS | slow SECONDS_FOR_A_BLOCK | sink
 * A stage of a pipeline. */
#include "timing.h"

#include <string.h>
#include <unistd.h>

static char block[1 << 14];

KEEP static void slow_step(double seconds)
{
    spin_for(seconds);
}

int main(int argc, char **argv)
{
    const double number = argument(argc, argv, 2, 0);
    if (strcmp(argv[1], "source") == 0) {
        for (int i = 0; i < (int)number; i++)
            (void)!write(STDOUT_FILENO, block, sizeof block);
        return 0;
    }
    for (ssize_t size; (size = read(STDIN_FILENO, block, sizeof block)) > 0;) {
        if (strcmp(argv[1], "slow") == 0) {
            slow_step(number);
            (void)!write(STDOUT_FILENO, block, (size_t)size);
        }
    }
    return 0;
}
