/* Usage: patterns MS NAME...
 * Runs each named loop for MS of CPU time on a thread of its own, one after the other, so the first
 * is thread 1.  With MS 0, a loop does one round for each line of input, and answers it. */
#include "memory/workload.h"

#include <immintrin.h>
#include <pthread.h>
#include <unistd.h>

enum { WORDS = 1 << 22, NODES = 1 << 19, ROUND = 1 << 18 };

struct node {
    struct node *next;
    long padding[7];
};

uint64_t stream[WORDS], table[WORDS], copy_from[WORDS], copy_to[WORDS];
float vectors[2 * WORDS] __attribute__((aligned(32)));
struct node nodes[NODES];
long counter __attribute__((aligned(64)));
volatile long bystander __attribute__((aligned(64)));
__thread volatile long own_total;

KERNEL void stores(void)
{
    uint64_t value = 1;
    OPAQUE(value);
    for (size_t i = 0; i < WORDS; i++)
        stream[i] = value;
}

/* The load overwrites the register that held the index. */
KERNEL void random_loads(void)
{
    static uint64_t seed;
    uint64_t state = seed;
    for (size_t i = 0; i < ROUND; i++) {
        state = scramble(state);
        uint64_t value = state >> 42;
        __asm__ volatile("mov (%1,%0,8), %0" : "+r"(value) : "r"(table));
    }
    seed = state;
}

/* Here the next index depends on the value, so nothing of the address survives the load. */
KERNEL void dependent_loads(void)
{
    uint64_t index = 1;
    for (size_t i = 0; i < ROUND / 4; i++)
        index = table[index];
    OPAQUE(index);
}

KERNEL void list_walk(void)
{
    static struct node *resume = nodes;
    struct node *node = resume;
    for (size_t i = 0; i < ROUND / 4; i++)
        node = node->next;
    resume = node;
}

/* The way back to the load leads through a jump on floating point. */
KERNEL void list_search(void)
{
    static struct node *resume = nodes;
    struct node *node = resume;
    double limit = 1;
    for (size_t i = 0; i < ROUND / 4; i++) {
        node = node->next;
        __asm__ volatile("" : "+x"(limit));
        if (limit < 0.5)
            break;
    }
    resume = node;
}

KERNEL void rep_movs(void)
{
    void *to = copy_to;
    const void *from = copy_from;
    size_t size = sizeof copy_to;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size)::"memory");
}

KERNEL __attribute__((target("avx"))) void avx_loads(void)
{
    __m256 sum = _mm256_setzero_ps();
    for (size_t i = 0; i < 2 * (size_t)WORDS; i += 8)
        sum = _mm256_add_ps(sum, _mm256_load_ps(vectors + i));
    __asm__ volatile("" ::"x"(sum));
}

KERNEL void push_pop(void)
{
    for (long i = 0; i < 8L * ROUND; i++)
        __asm__ volatile("push %0; pop %0" : "+r"(i)::"memory");
}

/* Most samples land on the load of `bystander`, which costs nothing. */
KERNEL void atomic_then_load(void)
{
    for (size_t i = 0; i < ROUND; i++) {
        __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
        (void)bystander;
    }
}

KERNEL void no_memory(void)
{
    uint64_t *pointer = table;
    for (long i = 0; i < 16L * ROUND; i++)
        __asm__ volatile("lea 8(%0,%1), %0; nopw 0(%0,%1); lea (%0,%0,2), %0"
                         : "+r"(pointer)
                         : "r"(i));
}

KERNEL void thread_local_stores(void)
{
    for (long i = 0; i < 8L * ROUND; i++)
        own_total = i;
}

/* One cycle through all the nodes and one through the table, in an order that defeats prefetching.
 */
static void fill(void)
{
    for (size_t i = 0; i < NODES; i++)
        nodes[i].next = &nodes[scramble(i) % NODES];
    for (size_t i = 0; i < WORDS; i++)
        table[i] = scramble(i) % WORDS;
}

#define PATTERN(name) \
    { \
#name, name \
    }
static const struct pattern {
    const char *name;
    void (*round)(void);
} PATTERNS[] = {
    PATTERN(stores),
    PATTERN(random_loads),
    PATTERN(dependent_loads),
    PATTERN(list_walk),
    PATTERN(list_search),
    PATTERN(rep_movs),
    PATTERN(avx_loads),
    PATTERN(push_pop),
    PATTERN(atomic_then_load),
    PATTERN(no_memory),
    PATTERN(thread_local_stores),
};

static double cpu_ms;

static void *run(void *argument)
{
    const struct pattern *const pattern = argument;
    pattern->round(); /* takes the page faults */
    FOR_CPU_MS(cpu_ms)
    pattern->round();
    for (char line[16]; cpu_ms == 0 && fgets(line, sizeof line, stdin); fflush(stdout)) {
        pattern->round();
        puts("done");
    }
    return NULL;
}

int main(int argc, char **argv)
{
    cpu_ms = strtod(argv[1], NULL);
    fill();
    for (int i = 2; i < argc; i++) {
        const struct pattern *pattern = PATTERNS;
        while (strcmp(pattern->name, argv[i]) != 0)
            pattern++;
        pthread_t thread;
        pthread_create(&thread, NULL, run, (void *)pattern);
        pthread_join(thread, NULL);
    }
    usleep(50000); /* a busy machine may be late in reading this memory */
    return 0;
}
