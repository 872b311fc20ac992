/* Threads that pass blocks round, resize them and check their contents, and so are mostly inside
 * the allocator. For each line of input, the main thread does the work that its argument names. */
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noclone))

enum { THREADS = 3, SLOTS = 16, KEPT = 100, SIZE = 4096, MANY = 700000, SMALL = 64 };

static _Atomic(size_t *) slots[SLOTS];
static atomic_long rounds, most_rounds = -1;
static void *blocks[MANY];

/* A block starts and ends with its count of words. */
static SITE void *churns(void *seed)
{
    for (unsigned state = (unsigned)(size_t)seed;
         most_rounds < 0 || rounds++ < most_rounds;) { /* NOLINT(bugprone-infinite-loop) */
        const size_t words = 256 + (size_t)rand_r(&state) % 1024, size = words * sizeof words;
        size_t *block = atomic_exchange(&slots[state % SLOTS], NULL);
        assert(!block || block[block[0] - 1] == block[0]);
        block = block ? realloc(block, size) : words % 2 ? malloc(size) : calloc(words, 8);
        block[0] = block[words - 1] = words;
        free(atomic_exchange(&slots[words % SLOTS], block));
        if (most_rounds < 0 && words % 256 == 0)
            usleep(1);
    }
    return NULL;
}

/* It frees those of the request before, which may be from before an attach. */
static SITE void replaces(void)
{
    for (int i = 0; i < KEPT; i++) {
        free(blocks[i]);
        blocks[i] = malloc(SIZE);
    }
    dlclose(dlopen("libm.so.6", RTLD_NOW));
}

static SITE void fills_and_empties(void)
{
    for (int i = 0; i < MANY; i++)
        blocks[i] = malloc(SMALL);
    for (int i = 0; i < MANY; i++)
        free(blocks[i]);
}

/* The probes read what posix_memalign stores, and must not take another thread's size for its
 * first argument. */
static void *mixes(void *unused)
{
    for (int i = 0; i < MANY / 4; i++) {
        void *block = NULL;
        assert(posix_memalign(&block, 32, SMALL) == 0);
        free(block);
        free(malloc(SMALL));
    }
    return unused;
}

static void forks_and_mixes(void)
{
    const pid_t child = fork();
    pthread_t thread;
    pthread_create(&thread, NULL, mixes, NULL);
    mixes(NULL);
    pthread_join(thread, NULL);
    if (!child)
        _exit(0);
    int status = 0;
    assert(wait(&status) == child && status == 0);
}

/* It mostly finds its thread inside a probe, and runs probes itself. */
static void on_alarm(int number)
{
    (void)number;
    munmap(mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), SIZE);
}

static void start_alarms(void)
{
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
}

static void end_threads(const pthread_t *threads)
{
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SLOTS; i++)
        free(slots[i]);
}

/* Usage: churning alone | churning growing | churning busy | churning ROUNDS */
int main(int count, char **words)
{
    assert(count == 2);
    const int grows = !strcmp(words[1], "growing"), is_alone = grows || !strcmp(words[1], "alone");
    pthread_t threads[THREADS];
    most_rounds = strtol(words[1], NULL, 10) ?: -1;
    for (size_t i = 0; i < THREADS && !is_alone; i++)
        pthread_create(&threads[i], NULL, churns, (void *)i);
    if (most_rounds > 0)
        start_alarms();
    if (!is_alone)
        replaces();
    for (char line[8];
         most_rounds < 0 && puts("ready") && !fflush(stdout) && fgets(line, sizeof line, stdin);)
        (grows ? forks_and_mixes : is_alone ? fills_and_empties : replaces)();
    if (most_rounds < 0)
        most_rounds = 0;
    if (!is_alone)
        end_threads(threads);
    puts("all blocks were intact");
    return 0;
}
