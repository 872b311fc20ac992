/* Usage: threads MODE SECONDS [COUNT]. Prints "ready" once it is in that mode.
 *   idle: COUNT threads wait on one lock.     mixed: so, and the last one works now and then.
 *   churn: short threads come and go.         orphaned: the main thread has exited.
 *   ping: two threads wake each other as fast as they can, and print for how long.
 *   storm: eight threads signal themselves.   exec: a thread runs the command after COUNT.
 *   handover: so, while the main thread sleeps.   late_handover: it wakes just before. */
#include "timing.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double end;
static char **command;
static int there[2], back[2];

KEEP static void *wait_for_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

KEEP static void work(double seconds)
{
    spin_for(seconds);
}

KEEP static void *work_now_and_then(void *unused)
{
    double worked = 0;
    pthread_setname_np(pthread_self(), "worker");
    while (now() < end) {
        usleep(150000);
        const double start = now();
        work(0.1);
        worked += now() - start;
    }
    printf("work %f\n", worked);
    return unused;
}

KEEP static void *work_briefly(void *unused)
{
    work(0.0002);
    return unused;
}

KEEP static void *outlive_main(void *unused)
{
    while (now() < end)
        work(0.01);
    return unused;
}

KEEP static void *answer(void *unused)
{
    const double start = now();
    for (char byte = 0; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    printf("answer %f\n", now() - start);
    return unused;
}

KEEP static void ask(void)
{
    const double start = now();
    for (char byte = 0;
         now() < end && write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;)
        continue;
    close(there[1]);
    printf("ask %f\n", now() - start);
}

static void ignore(int signal)
{
    (void)signal;
}

KEEP static void *signal_self(void *unused)
{
    while (now() < end)
        raise(SIGUSR1);
    return unused;
}

KEEP static void *run_command(void *unused)
{
    /* Freeing this keeps the exec from any stop, while it already has the main thread's id. */
    if (mmap(NULL, 32 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) == MAP_FAILED)
        exit(1);
    outlive_main(unused);
    execv(command[0], command);
    exit(1);
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 * 1024);
    if (pthread_create(&thread, &attributes, function, NULL) != 0)
        exit(1);
    return thread;
}

int main(int argc, char **argv)
{
    if (argc < 3 || pipe(there) || pipe(back))
        return 2;
    const char *const mode = argv[1];
    pthread_mutex_lock(&lock);
    for (int i = (int)argument(argc, argv, 3, 0); i > 0; i--)
        start(wait_for_lock);
    end = now() + argument(argc, argv, 2, 1);
    if (strcmp(mode, "orphaned") == 0)
        start(outlive_main);
    signal(SIGUSR1, ignore);
    for (int i = 0; i < 8 && strcmp(mode, "storm") == 0; i++)
        start(signal_self);
    command = argv + 4;
    if (argc > 4 && start(run_command)) {
        if (strcmp(mode, "late_handover") == 0)
            usleep((useconds_t)((end - now() - 0.05) * 1e6));
        strcmp(mode, "handover") == 0 ? (void)pause() : work(60);
    }
    printf("ready %p\n", (void *)&lock);
    fflush(stdout);
    if (strcmp(mode, "orphaned") == 0)
        pthread_exit(NULL);
    if (strcmp(mode, "mixed") == 0)
        pthread_join(start(work_now_and_then), NULL);
    if (strcmp(mode, "ping") == 0) {
        const pthread_t answering = start(answer);
        ask();
        pthread_join(answering, NULL);
    }
    while (strcmp(mode, "churn") == 0 && now() < end)
        pthread_join(start(work_briefly), NULL);
    while (now() < end)
        usleep(50000);
    return 0;
}
