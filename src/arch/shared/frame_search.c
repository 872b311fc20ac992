#include "arch/shared/frame_search.h"

void frame_search_deinit(struct frame_search *search)
{
    vector_deinit(&search->paths);
    map_deinit(&search->seen);
}

static bool is_first_visit(struct frame_search *search, const struct frame_machine *machine)
{
    const struct value sp = machine->registers[REGISTER_SP];
    const uint64_t packed =
        map_pair(1U << 16 | (unsigned)sp.kind << 8 | sp.base, (uint32_t)sp.offset);
    struct map_entry *const entry = map_insert(&search->seen, machine->at);
    const bool is_first = !entry->value;
    search->paths_disagree |= !is_first && entry->value != packed;
    entry->value = is_first ? packed : entry->value;
    return is_first;
}

bool frame_search_step(struct frame_search *search, struct frame_machine *machine,
                       struct code_position code, enum step_kind *flow)
{
    if (*flow == STEPPED_RETURN || *flow == STEPPED_END || *flow == STEPPED_CALL) {
        if (search->next_path == search->paths.count)
            return false;
        *machine = search->paths.items[search->next_path++];
        *flow = STEPPED_NEXT;
        return true;
    }
    size_t target = 0;
    const bool is_new = machine->at < code.size && is_first_visit(search, machine);
    *flow = is_new ? frame_machine_step(machine, code, &target) : STEPPED_END;
    if (*flow == STEPPED_CALL || *flow == STEPPED_BRANCH)
        vector_push(&search->paths, *machine);
    if (*flow == STEPPED_BRANCH)
        vector_last(&search->paths).at = target;
    if (*flow == STEPPED_JUMP)
        machine->at = target;
    return true;
}
