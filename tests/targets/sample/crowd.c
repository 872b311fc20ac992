/* Usage: crowd server|ring|workers SECONDS
 * Threads that run for tens of microseconds between waits. It prints, in seconds, the CPU time of
 * `heavy` and `light`, and its threads' time running, runnable and blocked by the kernel's counts.
 *
 *   server   four processes answer one client through epoll and sockets
 *   ring     eight threads pass three tokens round through pipes
 *   workers  280 threads work briefly and sleep */
#include "timing.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SERVERS = 4, RING = 8, TOKENS = 3, WORKERS = 280 };
enum total { HEAVY, LIGHT, RUNNING, RUNNABLE, BLOCKED, TOTAL_COUNT };

static atomic_long *totals_ns; /* shared with the children */
static double deadline;
static long steps_per_us;

static void add(enum total total, double seconds)
{
    totals_ns[total] += (long)(seconds * 1e9);
}

static inline __attribute__((always_inline)) void compute(long microseconds)
{
    unsigned long x = 1;
    for (long i = microseconds * steps_per_us; i > 0; i--) {
        x = x * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(x));
    }
}

KEEP static void heavy(long microseconds)
{
    compute(microseconds);
}

KEEP static void light(long microseconds)
{
    compute(microseconds);
}

/* Reading the CPU clock is a system call, so only one job in a few is timed. */
KEEP static void job(long heavy_us, long light_us)
{
    enum { TIMED_ONE_IN = 5 };
    static __thread unsigned jobs;
    const int is_timed = (jobs = jobs ? jobs + 1 : (unsigned)gettid()) % TIMED_ONE_IN == 0;
    const double start = is_timed ? seconds_on(CLOCK_THREAD_CPUTIME_ID) : 0;
    const double first = is_timed ? seconds_on(CLOCK_THREAD_CPUTIME_ID) : 0;
    heavy(heavy_us);
    const double second = is_timed ? seconds_on(CLOCK_THREAD_CPUTIME_ID) : 0;
    light(light_us);
    if (is_timed) {
        const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID), reading = first - start;
        add(HEAVY, TIMED_ONE_IN * (second - first - reading));
        add(LIGHT, TIMED_ONE_IN * (end - second - reading));
    }
}

/* `born` was read after the thread had waited for a CPU for `queued`. */
struct birth {
    double born, queued, ran;
};

static double seconds_runnable(void)
{
    char line[128] = {0};
    const int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    const char *const field = read(fd, line, sizeof line - 1) > 0 ? strchr(line, ' ') : NULL;
    close(fd);
    return field ? strtod(field, NULL) / 1e9 : 0;
}

static struct birth note_birth(void)
{
    return (struct birth){now(), seconds_runnable(), seconds_on(CLOCK_THREAD_CPUTIME_ID)};
}

static void note_end(struct birth birth)
{
    const struct birth end = note_birth();
    add(RUNNING, end.ran);
    add(RUNNABLE, end.queued);
    add(BLOCKED, end.born - birth.born - (end.queued - birth.queued) - (end.ran - birth.ran));
}

static void put(int fd, char byte)
{
    if (write(fd, &byte, 1) != 1)
        exit(1);
}

static char get(int fd)
{
    char byte = 0;
    if (read(fd, &byte, 1) != 1)
        exit(1);
    return byte;
}

static void watch(int poller, int fd)
{
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

static int next_ready(int poller)
{
    struct epoll_event event;
    if (epoll_wait(poller, &event, 1, -1) != 1)
        exit(1);
    return event.data.fd;
}

KEEP static void serve(int connection)
{
    const struct birth birth = note_birth();
    const int poller = epoll_create(1);
    watch(poller, connection);
    while (get(next_ready(poller))) {
        job(30, 10);
        put(connection, 1);
    }
    note_end(birth);
    _exit(0);
}

KEEP static void server(void)
{
    const int poller = epoll_create(1);
    for (int i = 0; i < SERVERS; i++) {
        int ends[2];
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        if (fork() == 0)
            serve(ends[1]);
        watch(poller, ends[0]);
        put(ends[0], 1);
    }
    for (int open = SERVERS; open;) {
        const int connection = next_ready(poller);
        get(connection);
        const int goes_on = now() < deadline;
        put(connection, (char)goes_on);
        open -= !goes_on;
    }
    while (wait(NULL) > 0)
        continue;
}

static int pipes[RING][2];

KEEP static void *pass_tokens(void *argument)
{
    const struct birth birth = note_birth();
    const long place = (long)argument;
    for (int is_live = 1; is_live;) {
        is_live = get(pipes[place][0]) && now() < deadline;
        job(45, 15);
        put(pipes[(place + 1) % RING][1], (char)is_live);
    }
    note_end(birth);
    return NULL;
}

KEEP static void *work_and_sleep(void *argument)
{
    const struct birth birth = note_birth();
    unsigned seed = (unsigned)(long)argument;
    while (now() < deadline) {
        usleep(20000 + (unsigned)rand_r(&seed) % 60000);
        job(200, 0);
    }
    note_end(birth);
    return NULL;
}

static void run_threads(void *(*function)(void *), long count)
{
    pthread_t threads[WORKERS];
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, function, (void *)i);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void calibrate(void)
{
    steps_per_us = 1000;
    const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    compute(1000);
    steps_per_us = (long)(1 / (seconds_on(CLOCK_THREAD_CPUTIME_ID) - start)) + 1;
}

int main(int argc, char **argv)
{
    const struct birth birth = note_birth();
    if (argc != 3)
        return 2;
    totals_ns = mmap(NULL, TOTAL_COUNT * sizeof *totals_ns, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    calibrate();
    deadline = now() + argument(argc, argv, 2, 0);
    if (strcmp(argv[1], "server") == 0) {
        server();
    } else if (strcmp(argv[1], "ring") == 0) {
        for (int i = 0; i < RING; i++)
            if (pipe(pipes[i]) != 0)
                return 1;
        for (int i = 0; i < TOKENS; i++)
            put(pipes[i * RING / TOKENS][1], 1);
        run_threads(pass_tokens, RING);
    } else {
        run_threads(work_and_sleep, WORKERS);
    }
    note_end(birth);
    static const char *const names[] = {"heavy", "light", "running", "runnable", "blocked"};
    for (int total = 0; total < TOTAL_COUNT; total++)
        printf("%s %f\n", names[total], (double)totals_ns[total] / 1e9);
}
