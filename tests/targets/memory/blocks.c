/* Uses heap blocks, each from a function of its own. The argument chooses how; "attached" waits for
 * a line before it allocates, and for the end of its input afterwards. */
#include "memory/workload.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STAGE_MS = 100, LARGE = 1 << 20, SMALL = 512, ROUNDS = 2000 };

#define BUMPER(name) \
    KERNEL void name(long *words, size_t size, int rounds) \
    { \
        for (int i = 0; i < rounds; i++) \
            __atomic_fetch_add(&words[i * 67 % (size / sizeof *words)], __LINE__, \
                               __ATOMIC_RELAXED); \
    }

BUMPER(use_small)
BUMPER(use_large)
BUMPER(use_mapping)
BUMPER(use_first)
BUMPER(use_second)
BUMPER(use_inherited)
BUMPER(use_early)
BUMPER(use_left)
BUMPER(use_right)

static void use_kinds(void)
{
    long *const small = calloc(1, SMALL); /* line: small */
    long *const large = calloc(1, LARGE); /* line: large */
    const int access = PROT_READ | PROT_WRITE, kind = MAP_PRIVATE | MAP_ANONYMOUS;
    long *const mapping = mmap(NULL, LARGE, access, kind, -1, 0); /* line: mapping */
    FOR_CPU_MS(2 * STAGE_MS)
    {
        use_small(small, SMALL, ROUNDS);
        use_large(large, LARGE, ROUNDS);
        use_mapping(mapping, LARGE, ROUNDS);
    }
}

/* The two lines get the same address in turn, every few microseconds. */
static void reuse(void)
{
    FOR_CPU_MS(2 * STAGE_MS)
    {
        long *const first = malloc(SMALL); /* line: first */
        uintptr_t address = (uintptr_t)first;
        OPAQUE(address);
        use_first(first, SMALL, ROUNDS);
        free(first);
        long *const second = malloc(SMALL); /* line: second */
        if ((uintptr_t)second != address)
            abort();
        use_second(second, SMALL, ROUNDS);
        free(second);
    }
}

static void inherit(void)
{
    long *const inherited = calloc(1, SMALL); /* line: inherited */
    if (fork()) {
        free(inherited);
        wait(NULL);
        return;
    }
    FOR_CPU_MS(STAGE_MS)
    use_inherited(inherited, SMALL, ROUNDS);
    _exit(0);
}

static void *bump_right(void *right)
{
    FOR_CPU_MS(3 * STAGE_MS)
    use_right(right, sizeof(long), ROUNDS);
    return NULL;
}

static void share_falsely(void)
{
    long *left = NULL, *right = NULL;
    do {
        left = malloc(sizeof *left);   /* line: left */
        right = malloc(sizeof *right); /* line: right */
        OPAQUE(left);
        OPAQUE(right);
    } while ((uintptr_t)left / 64 != (uintptr_t)right / 64 && (use_small(malloc(8), 8, 1), 1));
    pthread_t thread;
    pthread_create(&thread, NULL, bump_right, right);
    FOR_CPU_MS(3 * STAGE_MS)
    use_left(left, sizeof(long), ROUNDS);
    pthread_join(thread, NULL);
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

int main(int count, char **arguments)
{
    const char *const how = count > 1 ? arguments[1] : "";
    if (!strcmp(how, "shared")) {
        share_falsely();
    } else if (!strcmp(how, "attached")) {
        long *const early = calloc(1, SMALL); /* line: early */
        say_ready();
        reuse();
        FOR_CPU_MS(STAGE_MS)
        use_early(early, SMALL, ROUNDS);
        say_ready();
    } else {
        use_kinds();
        reuse();
        inherit();
    }
    return 0;
}
