#include "arch/interface/stub_writer.h"

#include "arch/interface/frames.h"
#include "arch/x86_64/decoder.h"

extern const uint8_t template_move_stack[], template_push[], template_call[], template_jump[],
    template_jump_through[], template_branch[], template_hop[], template_harmless_prefix[],
    template_count[], template_increment[], template_count_field[], template_detour[],
    template_detour_end[], template_harmless_prefix_end[], template_imitation[],
    template_imitation_field[], template_imitation_end[];

enum { LARGEST_STACK_OFFSET = 32 };

void stub_write_bytes(struct stub_writer *writer, const void *bytes, size_t size)
{
    vector_reserve(&writer->bytes, writer->bytes.count + size);
    memcpy(writer->bytes.items + writer->bytes.count, bytes, size);
    writer->bytes.count += size;
}

static void write_template(struct stub_writer *writer, const uint8_t *start, const uint8_t *end)
{
    stub_write_bytes(writer, start, (uintptr_t)end - (uintptr_t)start);
}

/* Fills in the four bytes before `end`. */
static void set_field(struct stub_writer *writer, uint64_t end, int64_t value)
{
    const int32_t field = (int32_t)value;
    writer->is_out_of_reach |= field != value;
    memcpy(writer->bytes.items + (end - writer->address) - sizeof field, &field, sizeof field);
}

static void write_with_field(struct stub_writer *writer, const uint8_t *start, const uint8_t *end,
                             int64_t value)
{
    write_template(writer, start, end);
    set_field(writer, stub_here(writer), value);
}

void stub_aim(struct stub_writer *writer, uint64_t end, uint64_t target)
{
    set_field(writer, end, (int64_t)(target - end));
}

bool stub_lengthen(uint8_t *end, int64_t amount)
{
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    const bool overflows = __builtin_add_overflow(distance, amount, &distance);
    memcpy(end - sizeof distance, &distance, sizeof distance);
    return !overflows;
}

static void write_aimed(struct stub_writer *writer, const uint8_t *start, const uint8_t *end,
                        uint64_t target)
{
    write_template(writer, start, end);
    stub_aim(writer, stub_here(writer), target);
}

void stub_write_jump(struct stub_writer *writer, uint64_t target)
{
    write_aimed(writer, template_jump, template_jump_through, target);
}

void stub_write_jump_through(struct stub_writer *writer, uint64_t slot)
{
    write_aimed(writer, template_jump_through, template_branch, slot);
}

void stub_write_hop(struct stub_writer *writer, uint64_t target)
{
    write_template(writer, template_hop, template_harmless_prefix);
    const int64_t distance = (int64_t)(target - stub_here(writer));
    writer->is_out_of_reach |= distance != (int8_t)distance;
    vector_last(&writer->bytes) = (uint8_t)distance;
}

void stub_write_branch(struct stub_writer *writer, uint8_t condition, bool is_inverted,
                       uint64_t target)
{
    write_aimed(writer, template_branch, template_hop, target);
    /* The condition is the low half of the opcode's last byte, and its lowest bit negates. */
    writer->bytes.items[writer->bytes.count - sizeof(int32_t) - 1] |=
        (uint8_t)(condition ^ is_inverted);
}

void stub_write_call(struct stub_writer *writer, uint64_t target, size_t length)
{
    for (size_t i = JUMP_SIZE; i < length; i++)
        write_template(writer, template_harmless_prefix, template_harmless_prefix_end);
    write_aimed(writer, template_call, template_jump, target);
}

void stub_write_moved(struct stub_writer *writer, const uint8_t *bytes,
                      const struct instruction *instruction)
{
    const uint64_t field_end =
        stub_here(writer) + instruction->displacement_offset + sizeof(int32_t);
    stub_write_bytes(writer, bytes, instruction->length);
    if (instruction->displacement_offset)
        set_field(writer, field_end, (int64_t)(instruction->target - stub_here(writer)));
}

/* Where the ModRM byte of a plain near call is; else 0. */
static size_t find_call_operand(const uint8_t *bytes, const struct instruction *call)
{
    ZydisDecodedInstruction info;
    return call->flow == FLOW_CALL_COMPUTED && decoder_decode_head(bytes, call->length, &info) &&
                   info.meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR &&
                   info.raw.prefix_count == !!(info.attributes & ZYDIS_ATTRIB_HAS_REX)
               ? info.raw.modrm.offset
               : 0;
}

bool stub_can_imitate_call(const uint8_t *bytes, const struct instruction *call)
{
    return find_call_operand(bytes, call);
}

/* A push of the same operand comes first, so a bad pointer faults before anything has changed. */
uint64_t stub_write_imitated_call(struct stub_writer *writer, const uint8_t *bytes,
                                  const struct instruction *call)
{
    enum { CALL_TO_PUSH = (0x2 ^ 0x6) << 3 }; /* they differ only in ModRM's middle field */
    const size_t operand = writer->bytes.count + find_call_operand(bytes, call);
    stub_write_bytes(writer, bytes, call->length);
    writer->bytes.items[operand] ^= CALL_TO_PUSH;
    write_template(writer, template_imitation, template_imitation_field);
    const uint64_t distance_end = stub_here(writer);
    write_template(writer, template_imitation_field, template_imitation_end);
    return distance_end;
}

void stub_write_probe_call(struct stub_writer *writer, uint64_t routine, uint32_t argument,
                           int32_t stack_offset)
{
    const int32_t depth = RED_ZONE_SIZE + LARGEST_STACK_OFFSET + STACK_WORD - stack_offset;
    write_with_field(writer, template_move_stack, template_push,
                     argument ? STACK_WORD - depth : -depth);
    if (argument)
        write_with_field(writer, template_push, template_call, argument);
    stub_write_call(writer, routine, JUMP_SIZE);
    write_with_field(writer, template_move_stack, template_push, depth);
}

uint64_t stub_probe_call_start(uint64_t return_address)
{
    return return_address - ((uintptr_t)template_jump - (uintptr_t)template_move_stack);
}

uint64_t stub_probe_call_depth(const uint8_t *at_return)
{
    uint32_t depth;
    memcpy(&depth, at_return + STUB_PROBE_RETURN_SIZE - sizeof depth, sizeof depth);
    return depth;
}

void stub_write_count(struct stub_writer *writer, uint32_t offset, bool keeps_flags)
{
    write_with_field(writer, keeps_flags ? template_count : template_increment,
                     template_count_field, offset);
    if (keeps_flags)
        write_template(writer, template_count_field, template_detour);
}

void stub_write_detour(struct stub_writer *writer, uint64_t resume)
{
    write_template(writer, template_detour, template_detour_end);
    stub_write_bytes(writer, &resume, sizeof resume);
}
