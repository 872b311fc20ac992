/* Usage: traced MODE
 * Its functions `t_*` write down the lines that a trace of them must have, as `TID DEPTH LINE`. */
#include "probe/truth.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 200, FLOOD = 120000, FLOODING_THREADS = 24, NAP_US = 30000 };
enum { STORM_PROCESSES = 40, STORM_ROUNDS = 3 };
#define LEFT "(left by an exception, longjmp or coroutine switch)"

static __thread FILE *notes;
static __thread int depth;
static __thread jmp_buf landing;

static void note(int level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(notes);
    fprintf(notes, "%d %d ", gettid(), level);
    vfprintf(notes, format, arguments);
    fputc('\n', notes);
    funlockfile(notes);
    va_end(arguments);
}

#define STARTS(a, b, c) note(depth++, "-> %s(0x%lx, 0x%lx, 0x%lx)", __func__, a, b, c)
#define RETURNS(value) returns(__func__, value)

static long returns(const char *name, long value)
{
    note(--depth, "<- %s = 0x%lx", name, value);
    return value;
}

/* Keeps the call that made the value from being a tail call. */
INLINE long kept(long value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

PROBED long t_mixes(long a, long b, long c)
{
    STARTS(a, b, c);
    return kept(RETURNS((long)((unsigned long)a * 0x9e3779b97f4a7c15 ^ b) >> (c & 63)));
}

PROBED long t_recurses(long levels, long a, long b)
{
    STARTS(levels, a, b);
    return kept(RETURNS(levels ? t_recurses(levels - 1, b, t_mixes(a, -b, levels)) + 1 : 0));
}

PROBED long t_hands_over(long a, long b, long c)
{
    STARTS(a, b, c);
    note(--depth, "<- %s (tail call)", __func__);
    return t_mixes(c, b, a);
}

PROBED long t_hands_on(long a, long b, long c)
{
    STARTS(a, b, c);
    note(--depth, "<- %s (tail call)", __func__);
    return t_hands_over(b, c, a);
}

PROBED long t_jumps(long levels, long a, long b)
{
    STARTS(levels, a, b);
    if (levels > 0)
        t_jumps(levels - 1, a, b);
    else if (!levels)
        longjmp(landing, 1);
    return kept(0);
}

PROBED long t_lands(long levels, long a, long b)
{
    STARTS(levels, a, b);
    const int own = depth;
    if (!setjmp(landing))
        t_jumps(levels, a, b);
    while (depth > own)
        note(--depth, "<- t_jumps " LEFT);
    return kept(RETURNS(a + b));
}

static void *do_rounds(void *seed)
{
    notes = stdout;
    for (long i = 0; i < ROUNDS; i++)
        t_lands(i % 3, t_hands_on(i, (long)seed, -i), t_recurses(i % 5, i, (long)seed));
    return NULL;
}

static void run_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

PROBED long t_ends(long how, long a, long b)
{
    STARTS(how, a, b);
    do_rounds(NULL);
    note(--depth, "<- %s (unfinished)", __func__);
    fflush(stdout);
    if (how == 'e')
        execl("/proc/self/exe", "traced", "exact", NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (how == 'd')
        pause_for_test();
    else
        raise(how == 'k' ? SIGKILL : SIGSEGV);
    return kept(0);
}

PROBED long numbered(long number)
{
    BARRIER();
    return ~number;
}

static void *flood(void *unused)
{
    for (long i = 0; i < FLOOD; i++)
        numbered(i);
    return unused;
}

static void on_signal(int signal)
{
    (void)signal;
}

/* Each of these stops a thread for the tracer. */
static void need_the_tracer(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    const pid_t child = fork();
    if (!child)
        _exit(flood(NULL) != NULL);
    CHECK(waitpid(child, NULL, 0) == child);
    for (int i = 0; i < FLOODING_THREADS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, flood, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
}

static void flood_and_go_on(void)
{
    pause_for_test();
    flood(NULL);
    need_the_tracer();
    pause_for_test();
    numbered(FLOOD);
    expect_calls("numbered", (FLOODING_THREADS + 2) * FLOOD + 1);
}

static void *call_once(void *number)
{
    return (void *)kept(numbered((long)number));
}

/* Short threads, in many processes at once. */
static void storm(void)
{
    for (int i = 0; i < STORM_PROCESSES; i++) {
        if (fork())
            continue;
        for (int round = 0; round < STORM_ROUNDS; round++)
            run_threads(call_once);
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
    expect_calls("numbered", STORM_PROCESSES * STORM_ROUNDS * THREADS);
}

static int64_t inside_ns;

PROBED long s_naps(long number, long microseconds, long jumps)
{
    const int64_t start = now_ns();
    if (microseconds)
        usleep(microseconds);
    inside_ns = now_ns() - start;
    if (jumps)
        longjmp(landing, 1);
    return kept(number + 1);
}

/* Prints the least and the most that the nap can have taken. */
PROBED long s_serves(long number, long microseconds, long jumps)
{
    const int64_t start = now_ns();
    if (!setjmp(landing))
        s_naps(number, microseconds, jumps);
    printf("%ld %ld %ld\n", number, inside_ns, now_ns() - start);
    return kept(number + 2);
}

PROBED long s_hangs(long a, long b, long c)
{
    usleep(NAP_US);
    exit(a + b != c);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    notes = stdout;
    if (strcmp(argv[1], "exact") == 0) {
        run_threads(do_rounds);
    } else if (strcmp(argv[1], "flood") == 0) {
        flood_and_go_on();
    } else if (strcmp(argv[1], "storm") == 0) {
        storm();
    } else if (strcmp(argv[1], "slow") == 0) {
        for (long i = 0; i < ROUNDS; i++)
            s_serves(i, i % 100 == 50 ? NAP_US : 0, i > 100);
        s_hangs(1, 2, 3);
    } else { /* exec, kill, segv or detach */
        if (argv[1][0] == 'd')
            pause_for_test();
        t_ends(argv[1][0], 1, 2);
    }
    return 0;
}
