#include "image/debug_file.h"
#include "image/range_index.h"
#include "symbolize/code.h"

#include <signal.h>
#include <stdatomic.h>

struct job {
    uint64_t order;
    struct code *code;
};

struct queue {
    struct naming *naming;
    VECTOR(struct job) jobs;
    atomic_size_t taken;
};

static void *work(void *context)
{
    struct queue *const queue = context;
    for (size_t i; (i = queue->taken++) < queue->jobs.count;) {
        struct code *const code = queue->jobs.items[i].code;
        if (code->kind == CODE_IMAGE)
            code_name_in_image(queue->naming, code);
        else if (code->kind == CODE_JIT)
            code_name_in_jit(queue->naming, code);
        else if (code->kind == CODE_KERNEL)
            code_name_in_kernel(queue->naming, code);
        vector_deinit(&code->pending);
    }
    return NULL;
}

/* What may take longest goes first, so that the two threads end together. */
static uint64_t order_of(const struct code *code)
{
    if (code->kind == CODE_KERNEL)
        return 0;
    const bool has_dwarf = code->image && image_has_debug_section(code->image, ".debug_info");
    return map_pair(has_dwarf ? 1 : 2, UINT32_MAX - (uint32_t)code->pending.count);
}

/* Signals are for the main thread's loops. */
static bool start_helper(pthread_t *helper, struct queue *queue)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool has_started = pthread_create(helper, NULL, work, queue) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

void naming_run(struct naming *naming, struct code *codes, size_t count, bool may_use_thread)
{
    struct queue queue = {naming};
    for (size_t i = 0; i < count; i++)
        if (codes[i].pending.count)
            vector_push(&queue.jobs, {order_of(&codes[i]), &codes[i]});
    vector_sort_by_address(&queue.jobs);
    pthread_t helper;
    const bool has_helper = may_use_thread && queue.jobs.count > 1 && start_helper(&helper, &queue);
    work(&queue);
    if (has_helper)
        pthread_join(helper, NULL);
    vector_deinit(&queue.jobs);
}
