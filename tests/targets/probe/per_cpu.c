/* More threads than CPUs add to counters in a restartable sequence, whose last instruction stands
 * just before the function's return. No addition may be lost. With an argument, it prints "ready"
 * and goes on until its input ends. */
#include "probe/truth.h"

#include <pthread.h>
#include <sys/rseq.h>

#ifndef SECTION
#define SECTION "__rseq_cs"
#endif

enum { THREADS = 8, ADDITIONS = 3000000, MOST_CPUS = 4096 };

static long sums[MOST_CPUS][16];
static _Atomic long made;
static _Atomic int goes_on;

PROBED int add_on_cpu(struct rseq *area, uint32_t cpu, long *sum)
{
    __asm__ goto(".pushsection " SECTION ", \"aw\"\n"
                 ".balign 32\n"
                 "10: .quad 0, 11f, 12f - 11f, 13f\n"
                 ".popsection\n"
                 ".pushsection .text.unlikely, \"ax\"\n"
                 ".byte 0x0f, 0xb9, 0x3d\n"
                 ".long %c[signature]\n"
                 "13: jmp %l[aborted]\n"
                 ".popsection\n"
                 "lea 10b(%%rip), %%rax\n"
                 "mov %%rax, %[descriptor]\n"
                 "11: cmp %[cpu], %[current]\n"
                 "jne 13b\n"
                 "mov %[sum], %%rax\n"
                 "add $1, %%rax\n"
                 "mov %%rax, %[sum]\n"
                 "12:"
                 :
                 : [descriptor] "m"(area->rseq_cs), [current] "m"(area->cpu_id), [cpu] "r"(cpu),
                   [sum] "m"(*sum), [signature] "i"(RSEQ_SIG)
                 : "rax", "cc", "memory"
                 : aborted);
    return 0;
aborted:
    return 1;
}

static void *keep_adding(void *argument)
{
    struct rseq *const area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    long done = 0;
    while (done < ADDITIONS || goes_on) {
        const uint32_t cpu = *(volatile uint32_t *)&area->cpu_id;
        done += !add_on_cpu(area, cpu, sums[cpu]);
    }
    made += done;
    return argument;
}

int main(int argc, char **argv)
{
    (void)argv;
    goes_on = argc > 1;
    CHECK(__rseq_size);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, keep_adding, NULL) == 0);
    if (goes_on) {
        puts("ready");
        fflush(stdout);
        getchar();
        goes_on = 0;
    }
    long total = 0;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t cpu = 0; cpu < MOST_CPUS; cpu++)
        total += sums[cpu][0];
    printf("%ld lost\n", made - total);
    return 0;
}
