/* Moves the places of the caller's three values along with each push, pop and move that touches
 * them. */
#include "arch/shared/outline_path.h"
#include "arch/x86_64/frame_registers.h"

enum { WORD = 8, PLACE_COUNT = 3, LARGEST_OFFSET = 1 << 28, ENCODED_SP = 4 };

static const struct value_place NOWHERE = {PLACE_UNKNOWN};

struct outline_path {
    struct value_place places[PLACE_COUNT]; /* sp, pc and fp */
    struct value_place homes[PLACE_COUNT];  /* where each still is, if a register has a copy */
    struct value_place sp_copy;             /* the stack pointer, in terms of another register */
    int64_t constant; /* the latest that was put in a register since a transfer, or 0 */
};

static struct value_place moved(struct value_place place, int base, int64_t distance)
{
    if (base == PLACE_UNKNOWN || distance > LARGEST_OFFSET || distance < -LARGEST_OFFSET ||
        llabs(place.offset + distance) > LARGEST_OFFSET)
        return NOWHERE;
    return (struct value_place){(uint8_t)base, place.is_loaded, (int32_t)(place.offset + distance)};
}

/* What register `from` held is now `to` plus `distance`. */
static void rebase(struct outline_path *path, int from, int to, int64_t distance)
{
    for (size_t i = 0; i < PLACE_COUNT; i++) {
        if (path->places[i].base == from)
            path->places[i] = moved(path->places[i], to, distance);
        if (path->homes[i].base == from)
            path->homes[i] = moved(path->homes[i], to, distance);
    }
}

static void add_to_register(struct outline_path *path, int id, int64_t amount)
{
    rebase(path, id, id, -amount);
    if (id == REGISTER_SP || id == path->sp_copy.base)
        path->sp_copy =
            moved(path->sp_copy, path->sp_copy.base, id == REGISTER_SP ? amount : -amount);
}

static void overwrite(struct outline_path *path, int id)
{
    if (id == REGISTER_SP)
        rebase(path, id, path->sp_copy.base, path->sp_copy.offset);
    else
        rebase(path, id, PLACE_UNKNOWN, 0);
    if (id == REGISTER_SP || id == path->sp_copy.base)
        path->sp_copy = NOWHERE;
}

static void set_register(struct outline_path *path, int id, int source, int32_t offset)
{
    if (id == source) {
        add_to_register(path, id, offset);
        return;
    }
    overwrite(path, id);
    if (id == REGISTER_SP)
        rebase(path, source, REGISTER_SP, -(int64_t)offset);
    else if (source == REGISTER_SP && path->sp_copy.base != REGISTER_FP)
        path->sp_copy = moved((struct value_place){0}, id, -(int64_t)offset);
}

static void load_register(struct outline_path *path, int id, struct value_place source, bool stays)
{
    bool is_loaded[PLACE_COUNT];
    for (size_t i = 0; i < PLACE_COUNT; i++)
        is_loaded[i] = source.base != PLACE_UNKNOWN && same_place(path->places[i], source);
    for (size_t i = 0; i < PLACE_COUNT; i++)
        if (is_loaded[i])
            path->homes[i] = stays ? source : NOWHERE;
    overwrite(path, id);
    for (size_t i = 0; i < PLACE_COUNT; i++)
        if (is_loaded[i])
            path->places[i] = (struct value_place){(uint8_t)id};
}

static void store_register(struct outline_path *path, int id, struct value_place slot)
{
    for (size_t i = 0; id != REGISTER_SP && slot.base == REGISTER_SP && i < PLACE_COUNT; i++)
        if (same_place(path->places[i], (struct value_place){(uint8_t)id}))
            path->places[i] = slot;
}

/* A callee may overwrite the copies. */
static void drop_copies(struct outline_path *path)
{
    for (size_t i = 0; i < PLACE_COUNT; i++)
        if (path->homes[i].base != PLACE_UNKNOWN && !path->places[i].is_loaded &&
            path->places[i].base != REGISTER_SP)
            path->places[i] = path->homes[i];
}

static const struct value_place TOP_OF_STACK = {REGISTER_SP, true, 0};

static void pop(struct outline_path *path, int id)
{
    if (id == REGISTER_FP && same_place(path->places[2], (struct value_place){REGISTER_FP, true}))
        rebase(path, REGISTER_FP, REGISTER_SP, 0);
    if (id != NO_REGISTER)
        load_register(path, id, TOP_OF_STACK, false);
    add_to_register(path, REGISTER_SP, WORD);
}

static int register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_id(operand->reg.value)
                                                        : NO_REGISTER;
}

static struct value_place slot_of(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        register_id(operand->mem.base) == NO_REGISTER)
        return NOWHERE;
    return moved(TOP_OF_STACK, register_id(operand->mem.base), operand->mem.disp.value);
}

static void execute_assignment(struct outline_path *path, const struct decoded *instruction)
{
    const ZydisMnemonic mnemonic = instruction->info.mnemonic;
    const ZydisDecodedOperand *const second = &instruction->operands[1];
    const int to = register_of(&instruction->operands[0]);
    const int from = register_of(second);
    const struct value_place slot = slot_of(second);
    if (to == NO_REGISTER) {
        if (mnemonic == ZYDIS_MNEMONIC_MOV && from != NO_REGISTER)
            store_register(path, from, slot_of(&instruction->operands[0]));
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV && from != NO_REGISTER) {
        set_register(path, to, from, 0);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        load_register(path, to, slot, true);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA && slot.base != PLACE_UNKNOWN) {
        set_register(path, to, slot.base, slot.offset);
    } else if (mnemonic != ZYDIS_MNEMONIC_AND && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        add_to_register(path, to, second->imm.value.s * (mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1));
    } else {
        overwrite(path, to);
    }
}

/* Inside a finished frame only the stack pointer matters, which spares most of the decoding. */
static bool may_matter(const struct outline_path *path, const ZydisDecodedInstruction *head)
{
    bool is_settled = path->sp_copy.base == PLACE_UNKNOWN;
    for (size_t i = 0; i < PLACE_COUNT; i++)
        is_settled &= path->places[i].base == REGISTER_SP;
    return head->operand_width == WORD * 8 &&
           (!is_settled || head->raw.modrm.reg == ENCODED_SP ||
            (head->raw.modrm.mod == 3 && head->raw.modrm.rm == ENCODED_SP));
}

static void execute(struct outline_path *path, const ZydisDecodedInstruction *head,
                    const uint8_t *bytes)
{
    struct decoded instruction;
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        add_to_register(path, REGISTER_SP, -WORD);
        if (head->mnemonic == ZYDIS_MNEMONIC_PUSH &&
            decoder_decode(bytes, head->length, &instruction) &&
            register_of(&instruction.operands[0]) != NO_REGISTER)
            store_register(path, register_of(&instruction.operands[0]), TOP_OF_STACK);
        break;
    case ZYDIS_MNEMONIC_POP:
        if (decoder_decode(bytes, head->length, &instruction))
            pop(path, register_of(&instruction.operands[0]));
        break;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(path, NO_REGISTER);
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        set_register(path, REGISTER_SP, REGISTER_FP, 0);
        pop(path, REGISTER_FP);
        break;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND:
        if (head->mnemonic == ZYDIS_MNEMONIC_MOV && head->raw.imm[0].size)
            path->constant = head->raw.imm[0].value.s;
        if (may_matter(path, head) && decoder_decode(bytes, head->length, &instruction))
            execute_assignment(path, &instruction);
        break;
    default:
        break;
    }
}

static bool is_transfer(const ZydisDecodedInstruction *head, uint8_t *kind)
{
    const ZydisInstructionCategory category = head->meta.category;
    const bool is_direct = head->raw.imm[0].is_relative;
    *kind = category == ZYDIS_CATEGORY_CALL                     ? TRANSFER_CALL
            : category == ZYDIS_CATEGORY_COND_BR                ? TRANSFER_BRANCH
            : category == ZYDIS_CATEGORY_UNCOND_BR && is_direct ? TRANSFER_JUMP
                                                                : TRANSFER_END;
    return *kind != TRANSFER_END || category == ZYDIS_CATEGORY_RET ||
           category == ZYDIS_CATEGORY_UNCOND_BR || head->mnemonic == ZYDIS_MNEMONIC_HLT ||
           head->mnemonic == ZYDIS_MNEMONIC_INT3 || head->mnemonic == ZYDIS_MNEMONIC_UD2;
}

static void find_target(const struct outline_path *path, const ZydisDecodedInstruction *head,
                        uint64_t address, struct code_transfer *transfer)
{
    transfer->has_target = head->raw.imm[0].is_relative;
    if (transfer->has_target) {
        transfer->target = transfer->start + head->length + head->raw.imm[0].value.s;
    } else if (transfer->kind == TRANSFER_CALL && head->raw.modrm.mod == 3 && path->constant) {
        transfer->has_target = true; /* too far for a direct call */
        transfer->target = (int64_t)((uint64_t)path->constant - address);
    }
}

struct outline_path *outline_path_create(const struct caller_places *places)
{
    return outline_path_copy(&(struct outline_path){
        {places->sp, places->pc, places->fp}, {NOWHERE, NOWHERE, NOWHERE}, NOWHERE});
}

struct outline_path *outline_path_copy(const struct outline_path *path)
{
    return memory_copy(path, sizeof *path);
}

bool outline_path_step(struct outline_path *path, const struct outline_request *request,
                       uint32_t at, struct outline_step *out)
{
    const uint8_t *const bytes = request->bytes + at;
    ZydisDecodedInstruction head;
    if (!decoder_decode_head(bytes, request->size - at, &head))
        return false;
    if (head.meta.category == ZYDIS_CATEGORY_CALL)
        drop_copies(path);
    *out = (struct outline_step){
        {path->places[0], path->places[1], path->places[2],
         path->sp_copy.base == REGISTER_FP || path->places[1].base == REGISTER_FP},
        {at, head.length}};
    out->is_transfer = is_transfer(&head, &out->transfer.kind);
    if (!out->is_transfer) {
        execute(path, &head, bytes);
        return true;
    }
    find_target(path, &head, request->address, &out->transfer);
    path->constant = 0;
    out->may_resume = out->transfer.kind == TRANSFER_CALL;
    return true;
}
