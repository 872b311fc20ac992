#include "profile/heap/history.h"

#include "base/clock.h"

enum {
    FIRST_STEP_NS = 2 * NS_PER_MS,
    MOST_DOUBLINGS = 40,
    /* Where very many stacks are active, the steps are fewer. */
    MOST_CHANGES = 1 << 19,
    FEWEST_STEPS = 16,
};

static uint64_t step_ns(const struct heap_history *history)
{
    return (uint64_t)FIRST_STEP_NS << history->doublings;
}

void heap_history_add(struct heap_history *history, uint32_t stack, uint32_t labels,
                      struct heap_amounts change)
{
    struct map_entry *const known = map_insert(&history->open_changes, map_pair(stack, labels));
    if (!known->value) {
        vector_push(&history->changes, {(uint32_t)history->steps.count, stack, labels});
        known->value = history->changes.count;
    }
    heap_amounts_add(&history->changes.items[known->value - 1].amounts, change);
}

uint64_t heap_history_due_ns(const struct heap_history *history)
{
    const uint64_t start_ns = history->steps.count ? vector_last(&history->steps).end_ns : 0;
    return (start_ns / step_ns(history) + 1) * step_ns(history);
}

static void close_step(struct heap_history *history, struct heap_step step)
{
    vector_push(&history->steps, step);
    map_deinit(&history->open_changes);
    history->open_changes = (struct map){0};
}

/* Steps that end within the same interval of twice the length become one. */
static void double_steps(struct heap_history *history)
{
    struct heap_history joined = {.processes = history->processes,
                                  .doublings = history->doublings + 1};
    const uint64_t length_ns = step_ns(&joined);
    const struct heap_step *const steps = history->steps.items;
    uint64_t highest_bytes = 0;
    size_t next = 0;
    for (size_t i = 0; i < history->steps.count; i++) {
        for (; next < history->changes.count && history->changes.items[next].step == i; next++) {
            const struct heap_change *const change = &history->changes.items[next];
            heap_history_add(&joined, change->stack, change->labels, change->amounts);
        }
        highest_bytes = MAX(highest_bytes, steps[i].highest_bytes);
        if (i + 1 < history->steps.count &&
            steps[i].end_ns / length_ns == steps[i + 1].end_ns / length_ns)
            continue;
        close_step(&joined, (struct heap_step){steps[i].end_ns, highest_bytes, steps[i].resident});
        highest_bytes = 0;
    }
    heap_history_forget_steps(history);
    *history = joined;
}

void heap_history_thin(struct heap_history *history)
{
    while (history->doublings < MOST_DOUBLINGS &&
           history->steps.count >
               (history->changes.count > MOST_CHANGES ? FEWEST_STEPS : HEAP_MOST_STEPS))
        double_steps(history);
}

void heap_history_end_step(struct heap_history *history, struct heap_step step)
{
    if (history->steps.count)
        step.end_ns = MAX(step.end_ns, vector_last(&history->steps).end_ns);
    close_step(history, step);
    heap_history_thin(history);
}

void heap_history_forget_steps(struct heap_history *history)
{
    vector_deinit(&history->steps);
    vector_deinit(&history->changes);
    map_deinit(&history->open_changes);
    *history = (struct heap_history){.processes = history->processes};
}

void heap_history_deinit(struct heap_history *history)
{
    heap_history_forget_steps(history);
    vector_deinit(&history->processes);
}
