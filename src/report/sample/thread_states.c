#include "base/text.h"
#include "profile/keys.h"
#include "report/sample/parts.h"

#include <inttypes.h>

struct thread_states {
    int64_t running, in_kernel, runnable, blocked;
    const char *syscall; /* the one that it was blocked in most */
    int64_t in_syscall;
    uint64_t futex; /* the one that it waited on most */
    int64_t on_futex;
};

struct wait {
    uint32_t thread;
    const char *syscall;
    uint64_t futex;
    int64_t count;
};

void sample_write_thread(const struct profile *profile, const struct profile_thread *thread,
                         FILE *stream)
{
    fprintf(stream, "Thread_%" PRId64 "%s", thread->tid, *thread->name ? ": " : "");
    /* The tools that read this layout join a thread and its frames with semicolons. */
    text_write_escaped(stream, thread->name, ";");
    if (thread->pid && (uint64_t)thread->pid != profile_property_number(profile, PROPERTY_PID))
        fprintf(stream, " [%" PRId64 "]", thread->pid);
}

static int compare_calls(const struct wait *a, const struct wait *b)
{
    return COMPARE(a->thread, b->thread) ?: strcmp(a->syscall, b->syscall);
}

static int compare_waits(const void *left, const void *right)
{
    const struct wait *const a = left, *const b = right;
    return compare_calls(a, b) ?: COMPARE(a->futex, b->futex);
}

/* `waits` are sorted, so those in one call, and within it on one futex, stand together. */
static void choose_usual_waits(const struct wait *waits, size_t count, struct thread_states *states)
{
    struct thread_states call = {0};
    int64_t on_futex = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || compare_calls(&waits[i - 1], &waits[i]))
            call = (struct thread_states){0};
        if (!i || compare_waits(&waits[i - 1], &waits[i]))
            on_futex = 0;
        call.in_syscall += waits[i].count;
        on_futex += waits[i].count;
        if (waits[i].futex && on_futex > call.on_futex) {
            call.futex = waits[i].futex;
            call.on_futex = on_futex;
        }
        struct thread_states *const thread = &states[waits[i].thread];
        if (call.in_syscall > thread->in_syscall) {
            thread->syscall = waits[i].syscall;
            thread->in_syscall = call.in_syscall;
            thread->futex = call.futex;
            thread->on_futex = call.on_futex;
        }
    }
}

static void count_states(const struct call_graph *graph, struct thread_states *states)
{
    const struct profile *const profile = graph->profile;
    AUTO_FREE int64_t *counts = memory_zeroed(profile->label_sets.count, sizeof *counts);
    for (size_t i = 0; i < profile->samples.count; i++)
        counts[profile->samples.items[i].labels] +=
            profile_sample_values(profile, i)[graph->column];
    AUTO_VECTOR(struct wait) waits = {0};
    for (uint32_t labels = 0; labels < profile->label_sets.count; labels++) {
        if (!counts[labels])
            continue;
        const uint32_t index = graph->threads.of_labels[labels];
        const char *const state = profile_label_text(profile, labels, LABEL_STATE);
        const char *const syscall = profile_label_text(profile, labels, LABEL_SYSCALL);
        if (text_equal(state, STATE_BLOCKED))
            states[index].blocked += counts[labels];
        else if (text_equal(state, STATE_RUNNABLE))
            states[index].runnable += counts[labels];
        else
            states[index].running += counts[labels];
        if (text_equal(state, STATE_KERNEL))
            states[index].in_kernel += counts[labels];
        if (*syscall && text_equal(state, STATE_BLOCKED))
            vector_push(&waits, {index, syscall,
                                 (uint64_t)profile_label_number(profile, labels, LABEL_FUTEX),
                                 counts[labels]});
    }
    vector_sort(&waits, compare_waits);
    choose_usual_waits(waits.items, waits.count, states);
}

static void write_states(const struct thread_states *states, FILE *stream)
{
    fprintf(stream, "  running %" PRId64, states->running);
    if (states->in_kernel)
        fprintf(stream, " (%" PRId64 " in the kernel)", states->in_kernel);
    fprintf(stream, ", runnable %" PRId64 ", blocked %" PRId64, states->runnable, states->blocked);
    if (states->syscall) {
        fprintf(stream, " (%" PRId64 " in ", states->in_syscall);
        text_write_escaped(stream, states->syscall, NULL);
        if (states->futex && states->on_futex != states->in_syscall)
            fprintf(stream, ", %" PRId64, states->on_futex);
        if (states->futex)
            fprintf(stream, " on 0x%" PRIx64, states->futex);
        fputc(')', stream);
    }
    fputc('\n', stream);
}

void sample_write_thread_states(const struct call_graph *graph, FILE *stream)
{
    const size_t count = graph->threads.list.count;
    AUTO_FREE struct thread_states *states = memory_zeroed(count + 1, sizeof *states);
    count_states(graph, states);
    fputs("\nThread states:\n", stream);
    for (size_t i = 0; i < count; i++) {
        fputs("    ", stream);
        sample_write_thread(graph->profile, &graph->threads.list.items[i], stream);
        write_states(&states[i], stream);
    }
}
