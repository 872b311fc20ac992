/* Prints the nanoseconds a frame that it takes to unwind and intern a copy of its own stack, once
 * the rules are cached. Two stacks take turns, so that neither is answered from the other. */
#include "base/clock.h"
#include "collect/stack_walker.h"

#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

enum { ROUNDS = 20000, DEPTH = 20, LARGEST_COPY = 1 << 16 };

struct copy {
    struct snapshot snapshot;
    uint8_t stack[LARGEST_COPY];
};

extern char **environ;

static __attribute__((noinline)) int take(struct copy *copy)
{
    ucontext_t context;
    getcontext(&context);
    const greg_t *const saved = context.uc_mcontext.gregs;
    registers_set(&copy->snapshot.registers, REGISTER_SP, (uint64_t)saved[REG_RSP]);
    registers_set(&copy->snapshot.registers, REGISTER_PC, (uint64_t)saved[REG_RIP]);
    registers_set(&copy->snapshot.registers, REGISTER_FP, (uint64_t)saved[REG_RBP]);
    copy->snapshot.stack = copy->stack;
    copy->snapshot.stack_size = MIN((uintptr_t)environ - (uintptr_t)saved[REG_RSP], LARGEST_COPY);
    memcpy(copy->stack, (const void *)saved[REG_RSP], copy->snapshot.stack_size);
    return 0;
}

static int descend(const void *first, const void *second);

/* Through the C library and back, for frames of several shapes in two images. */
static __attribute__((noinline)) void sort_one_level_down(struct copy *copy)
{
    struct copy *pair[2] = {copy, copy};
    qsort(pair, COUNT_OF(pair), sizeof(void *), descend);
    __asm__ volatile("" ::: "memory");
}

static int descend(const void *first, const void *second)
{
    static int depth;
    (void)second;
    struct copy *const copy = *(struct copy *const *)first;
    if (++depth % DEPTH == 0)
        return take(copy) + depth;
    sort_one_level_down(copy);
    return depth;
}

int main(void)
{
    static struct copy copies[2];
    sort_one_level_down(&copies[0]);
    sort_one_level_down(&copies[1]);
    struct process_tree tree = {0};
    process_tree_adopt(&tree, getpid());
    copies[0].snapshot.thread = copies[1].snapshot.thread = process_tree_thread(&tree, getpid());
    struct profile *const profile = profile_create();
    struct symbolizer *symbolizer = NULL;
    if (symbolizer_create(profile, &(struct symbolizer_options){0}, &symbolizer))
        return 1;
    struct stack_walker *const walker = stack_walker_create(&tree);
    stack_walker_write_to(walker, profile, symbolizer);

    size_t frames = 0;
    for (uint32_t stack = stack_walker_capture(walker, &copies[0].snapshot).token; stack; frames++)
        stack = profile->stacks.items[stack].caller;
    if (frames < DEPTH * 3 || profile->markers.count)
        return 1;
    const uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t round = 0; round < ROUNDS; round++)
        stack_walker_capture(walker, &copies[round % 2].snapshot);
    printf("%f\n",
           (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / ROUNDS / (double)frames);
    return 0;
}
