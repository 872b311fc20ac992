/* Threads that do nothing but run probed code are cancelled. With an argument, they get the same
 * signal, but its handler returns. */
#include "probe/truth.h"

#include <atomic>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CANCELLATIONS = 40, FALSE_ALARMS = 50, CANCEL_SIGNAL = 32 };
static std::atomic<pid_t> started;
static std::atomic<int> cleanups, noticed;
static volatile int is_over;
static long additions;

struct Guard {
    ~Guard()
    {
        cleanups++;
    }
};

PROBED long adds(long a, long b, long c, long d)
{
    BARRIER();
    return a + 2 * b + 3 * c + 4 * d;
}

PROBED void calls_for_ever()
{
    static long (*volatile const call)(long, long, long, long) = adds;
    for (long i = 0; !is_over; i++, additions++)
        CHECK((i % 2 ? call : adds)(i, i + 1, i + 2, i + 3) == 10 * i + 20);
}

/* The whole loop moves to its stub. */
LINKAGE void spins_until(volatile int *flag);
__asm__(".globl spins_until; .hidden spins_until; .type spins_until, @function\n"
        "spins_until: .cfi_startproc\n"
        "1: cmpb $0, (%rdi); je 1b; nop; nop; nop; nop; nop; ret\n"
        ".cfi_endproc; .size spins_until, . - spins_until");

static void *thread_main(void *spins)
{
    const Guard guard;
    void (*volatile run)(bool) = [](bool only_spins) {
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
        started = gettid();
        only_spins ? spins_until(&is_over) : calls_for_ever();
        BARRIER();
    };
    run(spins);
    return nullptr;
}

static pthread_t start(bool spins)
{
    pthread_t thread;
    started = 0;
    pthread_create(&thread, nullptr, thread_main, spins ? &cleanups : nullptr);
    while (!started)
        usleep(100);
    usleep(300);
    return thread;
}

static void cancel(pthread_t thread)
{
    void *result = nullptr;
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
}

static void notice_signal(int)
{
    noticed++;
}

/* glibc's own calls refuse this signal. */
static void handle_cancel_signal()
{
    uint64_t action[4];
    signal(SIGUSR1, notice_signal);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, nullptr, action, sizeof(uint64_t)) == 0);
    CHECK(syscall(SYS_rt_sigaction, CANCEL_SIGNAL, action, nullptr, sizeof(uint64_t)) == 0);
}

static void survive_false_alarms(bool spins)
{
    is_over = noticed = 0;
    const pthread_t thread = start(spins);
    for (int i = 0; i < FALSE_ALARMS; i++) {
        CHECK(tgkill(getpid(), started, CANCEL_SIGNAL) == 0);
        do
            usleep(200);
        while (noticed == i);
    }
    is_over = 1;
    pthread_join(thread, nullptr);
}

int main(int argc, char **)
{
    if (argc > 1) {
        handle_cancel_signal();
        survive_false_alarms(false);
        survive_false_alarms(true);
        expect_calls("adds", additions);
        expect_calls("spins_until", 1);
        return 0;
    }
    for (int i = 0; i < CANCELLATIONS; i++)
        cancel(start(i % 2));
    printf("%d of %d cleaned up\n", cleanups.load(), CANCELLATIONS);
    return 0;
}
