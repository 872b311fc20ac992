/* Threads that do nothing but run probed code are cancelled. With "handling" that finds them in
 * the handler of another signal, and with "handled" asleep after it. With "alarms" they get the
 * same signal, but its handler returns, or it is ignored. With "on", it goes on until its input
 * ends. */
#include "probe/truth.h"

#include <atomic>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CANCELLATIONS = 150, CALLS_OF_HANDLER = 40, FALSE_ALARMS = 50, CANCEL_SIGNAL = 32 };
enum { TURNS_OF_HANDLER = 100000 };
enum Work { CALLS, SPINS, HOPS, WORKS, SPINS_AND_SLEEPS };
static std::atomic<pid_t> started;
static std::atomic<int> cleanups, noticed;
static volatile int is_over;
static long additions, hops_made;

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

/* Its first instruction is too short for a jump, so it hops to the padding before it. */
LINKAGE void hops(long turns);
__asm__(".p2align 4; ret; .p2align 5; .globl hops; .hidden hops; .type hops, @function\n"
        "hops: .cfi_startproc; xor %eax, %eax\n"
        "1: inc %rax; cmp %rdi, %rax; jb 1b; nop; nop; nop; nop; nop; ret\n"
        ".cfi_endproc; .size hops, . - hops; .p2align 5");

/* The buffer covers the frame of an earlier signal, and leaves it as it is. */
PROBED void sleeps_over_buffer()
{
    char buffer[16384];
    noticed = 1;
    __asm__ volatile("" : : "r"(buffer) : "memory");
    for (;;)
        pause();
}

static void work_anywhere(Work work)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    started = gettid();
    if (work == CALLS)
        calls_for_ever();
    if (work == SPINS || work == SPINS_AND_SLEEPS)
        spins_until(&is_over);
    if (work == SPINS_AND_SLEEPS)
        sleeps_over_buffer();
    if (work == HOPS)
        for (; !is_over; hops_made++)
            hops(1);
}

static void *thread_main(void *work)
{
    const Guard guard;
    void (*volatile const run)(Work) = work_anywhere;
    run(*static_cast<Work *>(work));
    return nullptr;
}

static pthread_t start(Work work)
{
    pthread_t thread;
    started = 0;
    pthread_create(&thread, nullptr, thread_main, &work);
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
    for (int i = 0; i < CALLS_OF_HANDLER; i++)
        getppid();
    noticed++;
}

static void linger(int)
{
    for (volatile int i = 0; i < TURNS_OF_HANDLER;)
        i = i + 1;
}

static void cancel_after_handler()
{
    signal(SIGUSR1, [](int) { is_over = 1; });
    const pthread_t thread = start(SPINS_AND_SLEEPS);
    pthread_kill(thread, SIGUSR1);
    while (!noticed)
        usleep(100);
    cancel(thread);
    printf("%d was cleaned up\n", cleanups.load());
}

/* glibc's own calls refuse this signal. */
static void handle_cancel_signal(sighandler_t handler)
{
    uint64_t action[4];
    signal(SIGUSR1, handler);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, nullptr, action, sizeof(uint64_t)) == 0);
    CHECK(syscall(SYS_rt_sigaction, CANCEL_SIGNAL, action, nullptr, sizeof(uint64_t)) == 0);
}

static void survive_false_alarms(Work work, sighandler_t handler)
{
    is_over = noticed = 0;
    const pthread_t thread = start(work);
    handle_cancel_signal(handler);
    for (int i = 0; i < FALSE_ALARMS; i++) {
        CHECK(tgkill(getpid(), started, CANCEL_SIGNAL) == 0);
        do
            usleep(200);
        while (handler != SIG_IGN && noticed == i);
    }
    is_over = 1;
    pthread_join(thread, nullptr);
}

static bool has_input_ended()
{
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    return poll(&input, 1, 0) > 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "alarms") == 0) {
        for (int work = 0; work < WORKS; work++) {
            survive_false_alarms(Work(work), notice_signal);
            survive_false_alarms(Work(work), SIG_IGN);
        }
        expect_calls("adds", additions);
        expect_calls("spins_until", 2);
        expect_calls("hops", hops_made);
        return 0;
    }
    if (argc > 1 && strcmp(argv[1], "handled") == 0) {
        cancel_after_handler();
        return 0;
    }
    const bool goes_on = argc > 1 && strcmp(argv[1], "on") == 0;
    const bool is_handling = argc > 1 && strcmp(argv[1], "handling") == 0;
    signal(SIGUSR1, linger);
    puts("ready");
    fflush(stdout);
    int cancelled = 0;
    while (goes_on ? !has_input_ended() : cancelled < CANCELLATIONS) {
        const pthread_t thread = start(Work(cancelled++ % WORKS));
        if (is_handling)
            pthread_kill(thread, SIGUSR1);
        cancel(thread);
    }
    printf("%d were not cleaned up\n", cancelled - cleanups);
    return 0;
}
