/* Follows a target back through plain copies, to the fixed word that it was loaded from. */
#include "arch/x86_64/definitions.h"
#include "arch/x86_64/patch/backtrack.h"

struct slot_search {
    struct jump_tracer *tracer;
    uint64_t slot;
    struct map seen; /* the copies; around a loop they lead to themselves */
};

enum { MOST_COPIES = 64 };

static bool note_load(struct slot_search *search, const struct operation *load)
{
    const uint64_t slot = (uint64_t)load->memory.displacement;
    search->slot = search->slot ?: slot;
    return search->slot == slot;
}

static bool input_comes_from_slot(struct slot_search *search, const struct operation *operation)
{
    const struct memory_operand *const memory = &operation->memory;
    if (map_insert(&search->seen, operation->address)->value++)
        return true;
    if (operation->right.size != STACK_WORD || search->seen.count > MOST_COPIES)
        return false;
    if (operation->right.kind == OPERAND_MEMORY) {
        if (memory->index != NO_REGISTER || memory->is_thread_relative || memory->is_unknowable)
            return false;
        /* A word of the stack could have been changed through a pointer to it. */
        return memory->base == NO_REGISTER && note_load(search, operation);
    }
    AUTO_FREE struct writer_list writers = {0};
    if (operation->right.kind != OPERAND_REGISTER ||
        !backtrack_to_writers(search->tracer, (struct holder){operation->right.id},
                              operation->address, &writers))
        return false;
    vector_for_each (writer, &writers)
        if (!writer->operation || writer->operation->opcode != OP_MOVE ||
            !input_comes_from_slot(search, writer->operation))
            return false;
    return writers.count;
}

uint64_t jump_tracer_find_slot(struct jump_tracer *tracer, uint64_t transfer)
{
    struct slot_search search = {tracer};
    const struct operation *const operation = backtrack_decode(tracer, transfer);
    tracer->minds_entrances = true;
    const bool is_found = operation && input_comes_from_slot(&search, operation);
    tracer->minds_entrances = false;
    map_deinit(&search.seen);
    return is_found ? search.slot : 0;
}
