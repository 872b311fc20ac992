/* Writes to four arrays, each from a function of its own. Each line of input names the next to use
 * (a, b, c or lone), and is echoed when that is done. Its process id and addresses come first. */
#include "memory/workload.h"

#include <unistd.h>

enum { WORDS = 16384, STAGE_MS = 60 };

struct {
    int a[WORDS], b[WORDS], c[WORDS];
} arrays __attribute__((aligned(16384)));
int lone[WORDS];

#define STAGE(name, array) \
    KERNEL void name(void) \
    { \
        for (size_t i = 0; i < WORDS; i++) \
            __atomic_fetch_add(&(array)[i], 1, __ATOMIC_SEQ_CST); \
    }

STAGE(use_a, arrays.a)
STAGE(use_b, arrays.b)
STAGE(use_c, arrays.c)
STAGE(use_lone, lone)

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d %p %p %p %p\n", getpid(), (void *)arrays.a, (void *)arrays.b, (void *)arrays.c,
           (void *)use_b);
    for (char line[16]; fgets(line, sizeof line, stdin); fputs(line, stdout))
        FOR_CPU_MS(STAGE_MS)
    (*line == 'a' ? use_a : *line == 'b' ? use_b : *line == 'c' ? use_c : use_lone)();
    return 0;
}
