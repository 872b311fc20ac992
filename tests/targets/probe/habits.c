/* Things that programs do and that must not notice a profiler. The argument picks one. */
#include "probe/truth.h"

#include <asm/prctl.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MANY = 2000 };
static atomic_long calls;
static volatile sig_atomic_t ticks;
static pthread_barrier_t everyone;

PROBED void counted(void)
{
    calls++;
}

static void *count_once(void *barrier)
{
    counted();
    if (barrier)
        pthread_barrier_wait(barrier);
    return NULL;
}

static void make_threads(int count, pthread_barrier_t *barrier)
{
    static pthread_t threads[MANY];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &small, count_once, barrier) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void crowd(void)
{
    pthread_barrier_init(&everyone, NULL, MANY);
    make_threads(MANY, &everyone);
}

static void *churn_for_ever(void *unused)
{
    for (;;)
        make_threads(4, NULL);
    return unused;
}

static void churn(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, churn_for_ever, NULL);
    pause_for_test();
    _exit(0);
}

static void *carry_on(void *unused)
{
    pause_for_test();
    counted();
    expect_calls("counted", calls);
    return unused;
}

static void lose_main_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, carry_on, NULL);
    pthread_exit(NULL);
}

static void *exec_true(void *unused)
{
    counted();
    expect_calls("counted", calls);
    fflush(stdout);
    execlp("true", "true", NULL);
    return unused;
}

static void exec_in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exec_true, NULL);
    pause();
}

static void on_tick(int signal)
{
    ticks += signal == SIGPROF;
}

static void mind_own_business(void)
{
    CHECK(dup(0) == 3); /* nothing of profkit's is open */
    close_range(3, ~0U, 0);
    signal(SIGPROF, on_tick);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (ticks < 5)
        counted();
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    int status = 0;
    const pid_t child = fork();
    if (!child)
        _exit(raise(SIGSTOP) + 9);
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    kill(child, SIGCONT);
    CHECK(wait(&status) == child && WEXITSTATUS(status) == 9);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
}

/* Dies of any attempt to make shared memory. */
static void sandbox(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
          !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}));
    pause_for_test();
    make_threads(1, NULL);
}

static void limit_address_space(void)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){1L << 31, 1L << 31}) == 0);
    void *volatile block = malloc(1 << 29);
    CHECK(block);
    make_threads(4, NULL);
}

static void use_gs(void)
{
    syscall(SYS_arch_prctl, ARCH_SET_GS, &calls);
    pause_for_test();
}

static void crash(void)
{
    counted();
    raise(SIGKILL);
}

static void serve(void)
{
    for (pause_for_test(); !feof(stdin); pause_for_test())
        counted();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {{"crowd", crowd},
                  {"churn", churn},
                  {"lose-main-thread", lose_main_thread},
                  {"exec-in-thread", exec_in_thread},
                  {"own-business", mind_own_business},
                  {"sandbox", sandbox},
                  {"use-gs", use_gs},
                  {"crash", crash},
                  {"limit-address-space", limit_address_space},
                  {"serve", serve}};
    for (size_t i = 0; argc > 1 && i < sizeof habits / sizeof habits[0]; i++)
        if (strcmp(argv[1], habits[i].name) == 0)
            habits[i].run();
    expect_calls("counted", calls);
    return 0;
}
