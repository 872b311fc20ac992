/* Usage: frames CASE [SECONDS]. Spends its time under one kind of awkward frame. */
#include "frames_by_cpu.h"
#include "timing.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

static double seconds;
static volatile int sink = 100;

KEEP static void leaf(void)
{
    spin_for(seconds);
}

KEEP static void huge_frame(void)
{
    volatile char buffer[120 * 1024];
    buffer[0] = 1;
    leaf();
    sink += buffer[0];
}

KEEP static void with_alloca(void)
{
    volatile char *const room = alloca(sink);
    room[0] = 1;
    leaf();
    sink += room[0];
}

KEEP static void realigned(void)
{
    volatile char aligned[64] __attribute__((aligned(256)));
    volatile char *const room = alloca(sink);
    aligned[0] = room[0] = 1;
    leaf();
    sink += aligned[0];
}

KEEP static int tiny(int a)
{
    __asm__ volatile("" ::: SOME_SAVED_REGISTERS);
    return a + (int)strlen((const char *)&sink);
}

/* Nearly all of this is prologues, epilogues, the PLT and the vDSO. */
KEEP static void short_calls(void)
{
    for (const double end = now() + seconds; now() < end;)
        for (int i = 0; i < 8; i++)
            sink = tiny(i) & 1;
}

#ifdef HAS_TRAP_FLAG
/* It must outlast the sampler's waits for a CPU on a busy machine. */
KEEP static void on_step(int signal)
{
    const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.02 * (signal == SIGTRAP);
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
        spin_for(0.001);
}

/* The trap flag holds it at each instruction of a function, a PLT entry and the vDSO in turn. */
KEEP static void every_instruction(void)
{
    sink = tiny((int)time(NULL));
    signal(SIGTRAP, on_step);
    __asm__ volatile("call set_trap_flag" ::: "memory");
    sink = tiny((int)time(NULL));
    __asm__ volatile("call clear_trap_flag" ::: "memory");
}
#endif

KEEP __attribute__((noreturn)) static void never_returns(void)
{
    leaf();
    exit(0);
}

KEEP static void ends_in_call(void)
{
    never_returns();
}

KEEP static void with_vfork(void)
{
    if (vfork() == 0) {
        leaf();
        _exit(0);
    }
    wait(NULL);
}

KEEP static void handler(int signal)
{
    leaf();
    _exit(signal != SIGILL);
}

/* The byte before it belongs to another function, so an unwinder that steps back names that. */
void faults_at_entry(void);

KEEP static void signalled(void)
{
    sigaction(SIGILL, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    faults_at_entry();
    sink++;
}

KEEP static void alternate_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    signalled();
}

KEEP static void assembly(void)
{
    volatile char *const room = alloca(sink);
    no_table(leaf);
    sink += room[0] = 1;
}

KEEP static void *thread_main(void *unused)
{
    leaf();
    return unused;
}

KEEP static void threaded(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
}

#ifdef __GLIBC__
KEEP static void coroutine_body(void)
{
    leaf();
}

KEEP static void coroutine(void)
{
    static ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine_body, 0);
    swapcontext(&outer, &inner);
}
#endif

#define CASE(function) \
    { \
#function, function \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(leaf),
        CASE(huge_frame),
        CASE(with_alloca),
        CASE(realigned),
        CASE(short_calls),
        CASE(ends_in_call),
        CASE(with_vfork),
        CASE(signalled),
        CASE(alternate_stack),
        CASE(assembly),
        CASE(threaded),
#ifdef HAS_TRAP_FLAG
        CASE(every_instruction),
#endif
#ifdef __GLIBC__
        CASE(coroutine),
#endif
    };
    seconds = argument(argc, argv, 2, 0.15);
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
