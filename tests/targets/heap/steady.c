/* Replaces the blocks of a small pool many times for each line of its input. */
#include <stdio.h>
#include <stdlib.h>

enum { POOL = 1000, ROUND = 50000 };

void *pool[POOL];

int main(void)
{
    do {
        for (size_t i = 0; i < ROUND; i++) {
            free(pool[i % POOL]);
            pool[i % POOL] = malloc(1000 + i % 3000);
        }
        puts("ready");
        fflush(stdout);
    } while (getchar() != EOF);
    return 0;
}
