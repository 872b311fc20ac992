/* Uses signals, timers, `wait` and descriptors as programs do, and prints what it saw. */
#include "timing.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t received[NSIG];

static void note(int signal)
{
    received[signal]++;
}

static void *sleep_for_ever(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (pause() != 0)
        continue;
    return unused;
}

static void print_inheritance(void)
{
    int open_descriptors = 0;
    for (int fd = 3; fd < 1024; fd++)
        open_descriptors += close(fd) == 0;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    printf("descriptors %d of %ld\n", open_descriptors, (long)files.rlim_cur);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        if (sigismember(&blocked, signal) || action.sa_handler != SIG_DFL)
            printf("signal %d blocked %d ignored %d\n", signal, sigismember(&blocked, signal),
                   action.sa_handler == SIG_IGN);
    }
    printf("timer slack %d\n", prctl(PR_GET_TIMERSLACK));
}

static void use_signals(void)
{
    signal(SIGPROF, note);
    signal(SIGRTMIN, note);
    signal(SIGTRAP, note);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int i = 0; i < 2000; i++) {
        raise(SIGRTMIN);
        count_to(50000);
    }
#if defined(__x86_64__)
    __asm__ volatile("int3");
#else
    raise(SIGTRAP); /* `brk` would run again after the handler */
#endif
    while (received[SIGPROF] < 10)
        count_to(50000);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    printf("queued %d trap %d\n", received[SIGRTMIN], received[SIGTRAP]);

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = note}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    printf("a handled signal interrupts %d\n", usleep(10000000) != 0 && errno == EINTR);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void control_a_child(void)
{
    int status = 0;
    const pid_t child = fork();
    if (child == 0)
        for (;;)
            getppid();
    for (int i = 0; i < 5; i++) {
        usleep(5000);
        kill(child, SIGSTOP);
        printf("stopped %d\n", waitpid(-1, &status, WUNTRACED) == child && WIFSTOPPED(status));
        usleep(5000);
        kill(child, SIGCONT);
        printf("continued %d\n", waitpid(-1, &status, WCONTINUED) == child && WIFCONTINUED(status));
    }
    kill(child, SIGTERM);
    printf("ended by %d\n", wait(&status) == child ? WTERMSIG(status) : 0);
    printf("no more children %d\n", wait(NULL) < 0 && errno == ECHILD);
}

/* Any system call made on the program's behalf would now kill it. */
static void work_under_seccomp(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    fflush(stdout);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter});
    count_to(100000000);
    _exit(7);
}

int main(void)
{
    print_inheritance();
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_for_ever, NULL);
    usleep(20000);
    use_signals();
    control_a_child();
    work_under_seccomp();
}
