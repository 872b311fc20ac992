#include "probe/engine/positions.h"

#include "target/memory.h"

enum { DEEPEST_STACK_SEARCHED = 8 << 20, MOST_STACKS = 4 };

/* Returns the stack pointer of a frame that leads to another stack, or 0. */
static uint64_t search_stack(const struct address_span *stack, uint64_t sp, struct tracee *thread,
                             struct position_list *out)
{
    const uint64_t start = sp - sp % sizeof(uint64_t);
    const size_t size = MIN(stack->end - start, (uint64_t)DEEPEST_STACK_SEARCHED);
    AUTO_FREE uint64_t *words = memory_resize(NULL, size, 1);
    const size_t count = target_read(thread->tid, start, words, size) / sizeof *words;
    uint64_t elsewhere = 0;
    struct signal_frame frame;
    for (size_t index = 0; signal_frame_find(words, count, &index, &frame);) {
        vector_push(out, {thread, frame.pc, start + frame.pc_index * sizeof *words});
        if (!elsewhere && frame.sp - start >= size)
            elsewhere = frame.sp;
    }
    return elsewhere;
}

void positions_collect(const struct memory_layout *layout, struct tracee *thread,
                       struct position_list *out)
{
    struct saved_registers registers;
    if (!saved_registers_read(thread->tid, &registers))
        return;
    vector_push(out, {thread, stopped_pc(&registers)});
    const struct address_span *stack = NULL;
    uint64_t sp = stopped_sp(&registers);
    for (int i = 0; i < MOST_STACKS && (stack = memory_layout_find(layout, sp)); i++)
        sp = search_stack(stack, sp, thread, out);
}

void positions_divert(const struct injector *injector, struct position_list *positions,
                      const struct diversion_list *diversions)
{
    vector_for_each (position, positions) {
        const uint64_t to = diversion_find(diversions, position->pc);
        struct saved_registers registers;
        if (!to)
            continue;
        position->pc = to;
        if (position->stored_at) {
            injector_write(injector, position->stored_at, &to, sizeof to);
        } else if (saved_registers_read(position->thread->tid, &registers)) {
            thread_set_pc(&registers, to);
            saved_registers_write(position->thread->tid, &registers);
        }
    }
}

/* Whether a thread is on the slot. One that has been taken out already is the program's own code
 * again. */
static bool is_stood_on(const struct injector *injector, const struct position_list *positions,
                        const struct patch_write *slot)
{
    uint8_t now[LONGEST_PATCH];
    vector_for_each (position, positions)
        if (position->pc == slot->address)
            return injector_read(injector, slot->address, now, slot->size) &&
                   memcmp(now, slot->after, slot->size) == 0;
    return false;
}

void positions_undo(const struct injector *injector, struct position_list *positions,
                    const struct region *region, const struct write_list *writes)
{
    AUTO_FREE struct diversion_list from_slots = {0};
    vector_for_each (write, writes)
        if (write->step == STEP_SLOTS && is_stood_on(injector, positions, write))
            vector_push(&from_slots, {write->address, region_stubs(region) + write->stub});
    positions_divert(injector, positions, &from_slots);
    writes_undo(injector, writes);
}

void positions_unpatch(const struct injector *injector, struct position_list *positions,
                       struct region *region)
{
    AUTO_FREE struct write_list journal = {0};
    region_read_journal(injector, region, &journal);
    positions_undo(injector, positions, region, &journal);
    region_retire(injector, region);
}
