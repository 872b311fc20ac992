/* Evaluates a jump's operand from the instructions that wrote it. Only what compilers use to reach
 * a table is evaluated: moves, sums, scaling and loads. Any other arithmetic is unknown. */
#include "arch/x86_64/definitions.h"
#include "arch/x86_64/patch/backtrack.h"

enum { DEEPEST_TRACE = 10 }; /* writers in a row; it also ends the trace around a loop */

/* With a `scale`, a SOURCE_CONSTANT has that multiple of an unknown index added to it. */
struct value {
    struct jump_source source;
    uint8_t scale, index;
    uint64_t scaled_at; /* the instruction that read the index */
};

struct trace {
    struct jump_tracer *tracer;
    unsigned depth;
    bool is_address; /* of a load, so the tables that it comes from do not matter */
};

static const struct value UNKNOWN = {{SOURCE_UNKNOWN}}, POINTER = {{SOURCE_POINTER}};

static struct value held_value(struct trace trace, struct holder holder, uint64_t address);

static struct value constant(uint64_t number)
{
    return (struct value){{SOURCE_CONSTANT, number}};
}

static struct value scaled(const struct operation *operation, uint8_t index, uint8_t scale)
{
    return (struct value){{SOURCE_CONSTANT}, scale, index, operation->address};
}

static bool is_constant(const struct value *value)
{
    return value->source.kind == SOURCE_CONSTANT && !value->scale;
}

static bool is_whole_address(const struct value *value)
{
    const struct jump_source *const source = &value->source;
    return source->kind == SOURCE_POINTER || is_constant(value) ||
           (source->kind == SOURCE_TABLE && source->table.width == STACK_WORD && !source->constant);
}

static struct value sum(struct value a, struct value b)
{
    if (!is_constant(&a) && !is_constant(&b))
        return UNKNOWN;
    struct value result = is_constant(&a) ? b : a;
    result.source.constant = a.source.constant + b.source.constant;
    return result.source.kind == SOURCE_POINTER && result.source.constant ? UNKNOWN : result;
}

static struct value either(struct value a, struct value b)
{
    const struct jump_table *const first = &a.source.table, *const second = &b.source.table;
    if (a.source.kind != b.source.kind || a.source.constant != b.source.constant ||
        a.scale != b.scale || first->address != second->address || first->width != second->width ||
        first->is_signed != second->is_signed)
        return is_whole_address(&a) && is_whole_address(&b) ? POINTER : UNKNOWN;
    if (a.scaled_at != b.scaled_at)
        return UNKNOWN;
    a.source.table.limit = first->limit && second->limit ? MAX(first->limit, second->limit) : 0;
    a.source.table.is_checked &= second->is_checked;
    return a;
}

static struct value register_value(struct trace trace, const struct operation *reader, uint8_t id)
{
    if (id == REGISTER_SP)
        return UNKNOWN;
    return id == NO_REGISTER ? constant(0)
                             : held_value(trace, (struct holder){id}, reader->address);
}

static struct value address_value(struct trace trace, const struct operation *operation)
{
    const struct memory_operand *const memory = &operation->memory;
    if (memory->is_narrow || memory->is_thread_relative || memory->is_unknowable)
        return UNKNOWN;
    const struct value index = memory->index != NO_REGISTER && memory->scale > 1
                                   ? scaled(operation, memory->index, memory->scale)
                                   : register_value(trace, operation, memory->index);
    return sum(sum(index, constant((uint64_t)memory->displacement)),
               register_value(trace, operation, memory->base));
}

static struct value loaded_value(struct trace trace, const struct operation *operation,
                                 uint8_t size)
{
    const struct memory_operand *const memory = &operation->memory;
    if ((memory->base == REGISTER_SP || memory->base == REGISTER_FP) &&
        memory->index == NO_REGISTER && size == STACK_WORD)
        return held_value(trace, (struct holder){memory->base, true, memory->displacement},
                          operation->address);
    const struct value address =
        trace.is_address
            ? UNKNOWN
            : address_value((struct trace){trace.tracer, trace.depth, true}, operation);
    if (address.scale != size)
        return size == STACK_WORD ? POINTER : UNKNOWN;
    struct value entry = {{SOURCE_TABLE, .table = {address.source.constant, .width = size}}};
    backtrack_to_limit(trace.tracer, address.index, address.scaled_at, &entry.source.table);
    return entry;
}

static struct value operand_value(struct trace trace, const struct operation *operation,
                                  struct operand operand)
{
    switch (operand.kind) {
    case OPERAND_CONSTANT:
        return constant(operation->constant);
    case OPERAND_REGISTER:
        return operand.shift ? UNKNOWN : register_value(trace, operation, operand.id);
    case OPERAND_MEMORY:
        return loaded_value(trace, operation, operand.size);
    default:
        return UNKNOWN;
    }
}

static struct value moved_value(struct trace trace, const struct operation *move)
{
    struct value value = operand_value(trace, move, move->right);
    const uint8_t size = MIN(move->right.size, move->result.size);
    const bool is_signed = move->opcode == OP_MOVE_SIGNED;
    if (size == STACK_WORD)
        return value;
    if (is_constant(&value) && size == sizeof(uint32_t) && !is_signed)
        return constant((uint32_t)value.source.constant);
    if (value.source.kind != SOURCE_TABLE || value.source.constant ||
        value.source.table.width != size ||
        move->result.size < (is_signed ? STACK_WORD : sizeof(uint32_t)))
        return UNKNOWN;
    value.source.table.is_signed = is_signed;
    return value;
}

static struct value written_value(struct trace trace, const struct operation *writer)
{
    /* What is written to the stack in a vector was a whole word before. */
    if (!writer || writer->opcode == OP_CALL || writer->opcode == OP_POP ||
        (writer->opcode == OP_OTHER && !writer->written))
        return POINTER;
    if (writer->opcode == OP_MOVE || writer->opcode == OP_MOVE_SIGNED)
        return moved_value(trace, writer);
    if (writer->opcode == OP_XOR && writer->left.kind == OPERAND_REGISTER &&
        writer->right.kind == OPERAND_REGISTER && writer->left.id == writer->right.id &&
        writer->result.size >= sizeof(uint32_t))
        return constant(0);
    if (writer->result.size != STACK_WORD)
        return UNKNOWN;
    switch (writer->opcode) {
    case OP_LOAD_ADDRESS:
        return address_value(trace, writer);
    case OP_ADD:
        return sum(operand_value(trace, writer, writer->left),
                   operand_value(trace, writer, writer->right));
    case OP_MOVE_IF:
        return either(operand_value(trace, writer, writer->left),
                      operand_value(trace, writer, writer->right));
    case OP_SHIFT_LEFT:
        return writer->left.kind == OPERAND_REGISTER && operation_is_direct(writer) &&
                       writer->constant <= 3
                   ? scaled(writer, writer->left.id, (uint8_t)(1 << writer->constant))
                   : UNKNOWN;
    default:
        return UNKNOWN;
    }
}

/* The paths through a call that never returns bring values that the code never sees. So a table's
 * address is taken from the sure writers, or lacking those, from the writers of constants. */
static struct value held_value(struct trace trace, struct holder holder, uint64_t address)
{
    AUTO_FREE struct writer_list writers = {0};
    if (++trace.depth > DEEPEST_TRACE ||
        !backtrack_to_writers(trace.tracer, holder, address, &writers) || !writers.count)
        return UNKNOWN;
    struct value result = written_value(trace, writers.items->operation);
    const bool has_sure = !writers.items->is_unsure;
    for (size_t i = 1; i < writers.count; i++) {
        if (has_sure && result.source.kind == SOURCE_UNKNOWN)
            break;
        const struct value next = written_value(trace, writers.items[i].operation);
        if (has_sure && writers.items[i].is_unsure && is_constant(&result) && !is_constant(&next))
            continue;
        if (has_sure || is_constant(&result) == is_constant(&next))
            result = either(result, next);
        else if (is_constant(&next))
            result = next;
    }
    return result;
}

static struct jump_source source_of(struct value value)
{
    return value.scale ? UNKNOWN.source : value.source;
}

void jump_tracer_add_sources(struct jump_tracer *tracer, uint64_t jump,
                             struct jump_source_list *out)
{
    const struct trace trace = {tracer};
    const struct operation *const operation = backtrack_decode(tracer, jump);
    AUTO_FREE struct writer_list writers = {0};
    if (operation && operation->right.kind == OPERAND_MEMORY)
        vector_push(out, source_of(operand_value(trace, operation, operation->right)));
    else if (!operation || operation->right.kind != OPERAND_REGISTER ||
             !backtrack_to_writers(tracer, (struct holder){operation->right.id}, jump, &writers) ||
             !writers.count)
        vector_push(out, UNKNOWN.source);
    vector_for_each (writer, &writers)
        vector_push(out, source_of(written_value(trace, writer->operation)));
}

static enum frame_stage frame_stage_after(const struct operation *writer)
{
    int64_t change;
    if (!writer)
        return FRAME_NEVER_BUILT;
    if (operation_stack_change(writer, &change))
        return change < 0 ? FRAME_STANDING : FRAME_TORN_DOWN;
    return writer->opcode == OP_AND || writer->opcode == OP_SUBTRACT ? FRAME_STANDING
                                                                     : FRAME_TORN_DOWN;
}

enum frame_stage jump_tracer_frame_stage(struct jump_tracer *tracer, uint64_t jump)
{
    AUTO_FREE struct writer_list writers = {0};
    if (!backtrack_to_writers(tracer, (struct holder){REGISTER_SP}, jump, &writers))
        return FRAME_UNKNOWN;
    /* All paths agree on the frame's size, and a shrinking may only have dropped arguments. */
    enum frame_stage state = FRAME_UNKNOWN;
    vector_for_each (writer, &writers)
        if (state == FRAME_UNKNOWN || (state == FRAME_TORN_DOWN && !writer->is_unsure))
            state = frame_stage_after(writer->operation);
    return state;
}

struct jump_tracer *jump_tracer_create(const struct code_paths *paths, size_t most_steps)
{
    struct jump_tracer *const tracer = memory_zeroed(1, sizeof *tracer);
    *tracer = (struct jump_tracer){*paths, most_steps};
    return tracer;
}

void jump_tracer_destroy(struct jump_tracer *tracer)
{
    map_deinit(&tracer->operations);
    arena_deinit(&tracer->arena);
    free(tracer);
}
