/* V8's code on aarch64. To tell whether it has a frame, the code ahead is followed until it uses
 * x30 or replaces it. */
#include "arch/interface/v8_code.h"

#include "arch/aarch64/encoding.h"
#include "arch/shared/frame_search.h"

enum {
    MOST_STEPS = 2048,
    LONGEST_RELOAD = 4, /* instructions after a call, up to the one that fetches x30 again */
    RECORD_SIZE = 16,   /* the caller's frame pointer, and the return address */
    SEARCHED_FOR_SIGNING = 4096, /* instructions */
};

static const uint32_t SIGN_RETURN_ADDRESS = 0xd503237f; /* pacibsp */

uint64_t v8_machine_register(const struct registers *registers, int32_t number)
{
    return (uint32_t)number < REGISTER_FP && registers_has(registers, (unsigned)number)
               ? registers->value[number]
               : 0;
}

/* A build that signs its return addresses has other exits. */
bool v8_code_is_known(struct code_position built_ins, int major, int minor)
{
    for (ptrdiff_t i = 0; i < SEARCHED_FOR_SIGNING; i++)
        if (word_at(built_ins, i) == SIGN_RETURN_ADDRESS)
            return false;
    return major == 10 && minor == 2;
}

static bool sets_frame_pointer(uint32_t word)
{
    return (word & 0xffc003ff) == 0x910003fd; /* add x29, sp, #N */
}

/* `ldr` or `ldp` from the stack, of x30 without x29. */
static bool reloads_return_address(uint32_t word)
{
    const unsigned first = first_register(word);
    const bool is_pair = (word & 0xfe400000) == 0xa8400000;
    const bool is_single = (word & 0xfec00000) == 0xf8400000;
    return (is_pair || is_single) && base_register(word) == REGISTER_SP && first != REGISTER_FP &&
           (first == REGISTER_RETURN || (is_pair && bits(word, 10, 5) == REGISTER_RETURN));
}

bool v8_code_returns_to_reload(struct code_position code)
{
    for (ptrdiff_t i = 0; i < LONGEST_RELOAD && transfer_at(code, i) == GOES_ON; i++)
        if (reloads_return_address(word_at(code, i)))
            return true;
    return false;
}

/* A switch jumps into a table of jumps, whose address it takes with `adr`. */
static bool is_switch(struct code_position code)
{
    const uint32_t table = word_at(code, -2);
    return (table & 0x9f000000) == 0x10000000 &&
           first_register(table) == base_register(word_at(code, 0)) &&
           transfer_at(code, 1) == JUMPS;
}

static int32_t height_of(struct value value)
{
    return value.kind == VALUE_ORIGINAL && value.base == REGISTER_SP ? MAX(value.offset, 0) : 0;
}

/* What an instruction other than a call or a jump has shown. */
static struct way_back way_after(const struct frame_machine *machine, uint32_t word)
{
    const struct value fp = machine->registers[REGISTER_FP];
    const struct value link = machine->registers[REGISTER_RETURN];
    if (sets_frame_pointer(word))
        return (struct way_back){WAY_REGISTER, .caller_sp = height_of(value_plus(fp, RECORD_SIZE))};
    if (!value_equals(fp, value_original(REGISTER_FP)))
        return (struct way_back){WAY_FRAME};
    if (reloads_return_address(word) && link.kind == VALUE_LOADED)
        return (struct way_back){WAY_PUSHED, link.offset,
                                 height_of(machine->registers[REGISTER_SP])};
    const bool is_replaced = !is_load_or_store(word) && first_register(word) == REGISTER_RETURN &&
                             !value_equals(link, value_original(REGISTER_RETURN));
    return (struct way_back){is_replaced ? WAY_FRAME : WAY_UNKNOWN};
}

struct way_back v8_code_way_back(struct code_position code, bool jumps_within)
{
    CLEANUP(frame_search_deinit) struct frame_search search = {0};
    struct frame_machine machine = frame_machine_at(code.at);
    enum step_kind flow = STEPPED_NEXT;
    struct way_back way = {WAY_UNKNOWN};
    for (size_t steps = 0; steps < MOST_STEPS && way.kind == WAY_UNKNOWN; steps++) {
        const bool takes_other_path = flow == STEPPED_END;
        code.at = machine.at;
        const enum transfer transfer = transfer_at(code, 0);
        if (!frame_search_step(&search, &machine, code, &flow))
            break;
        if (takes_other_path || machine.at == code.at)
            continue;
        if (transfer == GOES_ON) {
            way = way_after(&machine, word_at(code, 0));
        } else if (transfer_is_call(transfer)) {
            code.at = machine.at;
            way.kind = v8_code_returns_to_reload(code) ? WAY_UNKNOWN : WAY_FRAME;
            flow = STEPPED_NEXT;
        } else if (transfer == JUMPS_TO_REGISTER && (jumps_within || is_switch(code))) {
            way.kind = jumps_within ? WAY_FRAME : WAY_UNKNOWN;
            flow = STEPPED_NEXT;
        } else if (transfer == JUMPS_TO_REGISTER || transfer == RETURNS) {
            const bool is_kept =
                value_equals(machine.registers[REGISTER_RETURN], value_original(REGISTER_RETURN));
            way = (struct way_back){is_kept ? WAY_REGISTER : WAY_UNKNOWN,
                                    .caller_sp = height_of(machine.registers[REGISTER_SP])};
            flow = STEPPED_END;
        }
    }
    return way;
}

bool v8_code_fills_upper_half(struct code_position code)
{
    return (word_at(code, 0) & 0xffff83e0) == 0xa90103e0; /* stp xN, xM, [sp, #16] */
}

uint64_t v8_code_place_of_catching_frame(struct code_position code,
                                         const struct registers *registers)
{
    enum { ROOTS = 26 };
    /* mov sp, x16; mov x16, #N; add x29, x26, x16; ldr x29, [x29] */
    for (ptrdiff_t at = -1; at >= -3; at--)
        if (word_at(code, at) == 0x9100021f && (word_at(code, at + 1) & 0xffe0001f) == 0xd2800010 &&
            word_at(code, at + 2) == 0x8b10035d && word_at(code, at + 3) == 0xf94003bd)
            return v8_machine_register(registers, ROOTS) + bits(word_at(code, at + 1), 5, 16);
    return 0;
}
