#include "arch/x86_64/patch/backtrack.h"

#include "arch/x86_64/definitions.h"

enum { CONDITION_BELOW = 2, CONDITION_BELOW_OR_EQUAL = 6, CONDITION_NEGATED = 1 };
enum { FURTHEST_CHECK = 24 }; /* instructions between the check of an index and its use */

struct decoded {
    struct operation operation;
    size_t last_search; /* the number of the last one that came by */
};

static struct decoded *decode(struct jump_tracer *tracer, uint64_t address)
{
    struct map_entry *const entry = map_insert(&tracer->operations, address);
    if (!entry->pointer) {
        const struct cursor code = tracer->paths.bytes_at(tracer->paths.context, address);
        struct decoded decoded = {0};
        if (operation_decode(code.at, code.left, address, &decoded.operation))
            entry->pointer = arena_copy(&tracer->arena, &decoded, sizeof decoded);
    }
    return entry->pointer;
}

static const struct operation *take_step(struct jump_tracer *tracer, const struct decoded *decoded)
{
    if (!tracer->steps_left)
        return NULL;
    tracer->steps_left--;
    return decoded ? &decoded->operation : NULL;
}

const struct operation *backtrack_decode(struct jump_tracer *tracer, uint64_t address)
{
    return take_step(tracer, decode(tracer, address));
}

static bool writes_register(const struct operation *operation, uint8_t id)
{
    return id != NO_REGISTER && operation->written & REGISTER_BIT(id);
}

bool operation_stack_change(const struct operation *operation, int64_t *out)
{
    *out = 0;
    if (!writes_register(operation, REGISTER_SP) || operation->opcode == OP_CALL)
        return true;
    if (operation->opcode == OP_PUSH || operation->opcode == OP_POP)
        *out = operation->opcode == OP_POP ? STACK_WORD : -STACK_WORD;
    else if (operation->opcode == OP_ADD && operation_is_direct(operation))
        *out = (int64_t)operation->constant;
    else if (operation->opcode == OP_SUBTRACT && operation_is_direct(operation))
        *out = -(int64_t)operation->constant;
    return *out;
}

/* Other registers outlive a call only if the compiler knows that the callee leaves them alone. */
static bool sets_register(const struct operation *operation, uint8_t id)
{
    return operation->opcode == OP_CALL ? id == REGISTER_RAX || id == REGISTER_RDX
                                        : writes_register(operation, id);
}

static bool stores_to(const struct operation *operation, struct holder slot)
{
    const struct memory_operand *const memory = &operation->memory;
    return memory->direction & ACCESS_WRITE && memory->base == slot.id &&
           memory->index == NO_REGISTER && memory->displacement == slot.offset;
}

/* A place that the search has yet to go back from. */
struct trail {
    struct predecessor place;
    int64_t offset; /* of the slot, after that instruction */
};

struct search {
    struct jump_tracer *tracer;
    struct holder holder;
    VECTOR(struct trail) sure, unsure;
    struct predecessor_list predecessors;
    bool is_unsure; /* the sure trails have run out */
    struct writer_list *writers;
};

static void go_back(struct search *search, uint64_t address, int64_t offset)
{
    const struct code_paths *const paths = &search->tracer->paths;
    if (address == paths->entry ||
        (search->tracer->minds_entrances && paths->is_entrance(paths->context, address)))
        vector_push(search->writers, {NULL, search->is_unsure});
    search->predecessors.count = 0;
    paths->add_predecessors(paths->context, address, &search->predecessors);
    vector_for_each (place, &search->predecessors)
        if (place->is_unsure)
            vector_push(&search->unsure, {*place, offset});
        else
            vector_push(&search->sure, {*place, offset});
}

static bool follow(struct search *search, struct trail trail)
{
    struct decoded *const decoded = decode(search->tracer, trail.place.address);
    if (decoded && decoded->last_search == search->tracer->searches)
        return true;
    const struct operation *const operation = take_step(search->tracer, decoded);
    if (!operation)
        return false;
    decoded->last_search = search->tracer->searches;
    const struct holder holder = {search->holder.id, search->holder.is_slot, trail.offset};
    int64_t change = 0;
    if (holder.is_slot ? stores_to(operation, holder) : sets_register(operation, holder.id))
        vector_push(search->writers, {operation, search->is_unsure});
    else if (holder.is_slot && writes_register(operation, holder.id) &&
             !(holder.id == REGISTER_SP && operation_stack_change(operation, &change)))
        vector_push(search->writers, {NULL, search->is_unsure});
    else
        go_back(search, operation->address, trail.offset + change);
    return true;
}

bool backtrack_to_writers(struct jump_tracer *tracer, struct holder holder, uint64_t address,
                          struct writer_list *out)
{
    struct search search = {tracer, holder, .writers = out};
    bool is_whole = true;
    tracer->searches++;
    go_back(&search, address, holder.offset);
    while (is_whole && (search.sure.count || search.unsure.count)) {
        search.is_unsure |= !search.sure.count;
        is_whole = follow(&search, search.sure.count ? search.sure.items[--search.sure.count]
                                                     : search.unsure.items[--search.unsure.count]);
    }
    vector_deinit(&search.sure);
    vector_deinit(&search.unsure);
    vector_deinit(&search.predecessors);
    return is_whole;
}

/* The way of an index back to its check. */
struct index_trail {
    struct operand operand;
    struct memory_operand memory; /* if that is where it is */
    uint8_t condition;            /* that held at a later branch, on flags not yet traced */
};

/* A check of only the index's low bytes. */
struct narrow_check {
    uint64_t limit,
        values; /* how many of the `values` of those bytes pass; both 0 if none is known */
};

static const struct operation *only_predecessor(struct jump_tracer *tracer, uint64_t address)
{
    AUTO_FREE struct predecessor_list list = {0};
    tracer->paths.add_predecessors(tracer->paths.context, address, &list);
    return list.count == 1 && address != tracer->paths.entry
               ? backtrack_decode(tracer, list.items->address)
               : NULL;
}

static bool is_index(const struct index_trail *trail, const struct operation *operation,
                     struct operand operand)
{
    const struct memory_operand *const a = &trail->memory, *const b = &operation->memory;
    if (operand.kind != trail->operand.kind || operand.shift != trail->operand.shift ||
        operand.size < MIN(trail->operand.size, sizeof(uint32_t)))
        return false;
    if (operand.kind != OPERAND_MEMORY)
        return operand.kind == OPERAND_REGISTER && operand.id == trail->operand.id;
    return a->base == b->base && a->index == b->index && a->scale == b->scale &&
           a->displacement == b->displacement;
}

static bool changes_index(const struct index_trail *trail, const struct operation *operation)
{
    if (operation->opcode == OP_CALL)
        return true;
    if (trail->operand.kind == OPERAND_REGISTER)
        return writes_register(operation, trail->operand.id);
    return operation->memory.direction & ACCESS_WRITE ||
           writes_register(operation, trail->memory.base) ||
           writes_register(operation, trail->memory.index);
}

/* Whether it checks the index, or some of its low bytes. */
static bool checks_index(const struct index_trail *trail, const struct operation *operation)
{
    struct operand widened = operation->left;
    widened.size = STACK_WORD;
    return (trail->condition == CONDITION_BELOW || trail->condition == CONDITION_BELOW_OR_EQUAL) &&
           operation->opcode == OP_SUBTRACT && operation->result.kind == OPERAND_NONE &&
           operation_is_direct(operation) && is_index(trail, operation, widened);
}

/* An immediate is widened with its sign, but compared at the operand's size. */
static uint64_t unsigned_constant(const struct operation *operation)
{
    return operation->constant & UINT64_MAX >> (64 - 8 * operation->left.size);
}

void backtrack_to_limit(struct jump_tracer *tracer, uint8_t index, uint64_t address,
                        struct jump_table *table)
{
    struct index_trail trail = {{OPERAND_REGISTER, STACK_WORD, index},
                                .condition = CONDITION_UNKNOWN};
    struct narrow_check narrow = {0};
    const struct operation *operation;
    for (unsigned i = 0; i < FURTHEST_CHECK && (operation = only_predecessor(tracer, address));
         i++, address = operation->address) {
        if (checks_index(&trail, operation)) {
            const uint64_t limit =
                unsigned_constant(operation) + (trail.condition != CONDITION_BELOW);
            if (is_index(&trail, operation, operation->left)) {
                /* A compiler checks a byte once it knows that the index fits into one. */
                table->limit = limit <= narrow.values ? MIN(limit, narrow.limit) : limit;
                table->is_checked = true;
                return;
            }
            if (!narrow.values)
                narrow = (struct narrow_check){limit, UINT64_C(1) << 8 * operation->left.size};
        }
        if (operation->opcode == OP_JUMP_IF)
            trail.condition = operation_end(operation) == address
                                  ? operation->condition ^ CONDITION_NEGATED
                                  : operation->condition;
        else if (operation->flags_written)
            trail.condition = CONDITION_UNKNOWN;
        if (!changes_index(&trail, operation))
            continue;
        if (!is_index(&trail, operation, operation->result))
            return;
        if (operation->opcode == OP_AND && operation_is_direct(operation))
            table->limit = unsigned_constant(operation) + 1;
        if (operation->opcode != OP_MOVE || operation_is_direct(operation))
            return;
        const uint8_t size = MIN(trail.operand.size, operation->right.size);
        trail = (struct index_trail){operation->right, operation->memory, trail.condition};
        trail.operand.size = size;
    }
}
