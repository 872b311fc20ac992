/* An instruction for the listings: its text, the flow of control, and its cost. */
#include "arch/interface/instruction.h"

#include "arch/aarch64/decoder.h"
#include "arch/aarch64/encoding.h"
#include "arch/interface/timing.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

static uint32_t first_word(const uint8_t *bytes, size_t size)
{
    return word_at((struct code_position){bytes, size, 0}, 0);
}

/* Capstone 4 gives these by their numbers. */
static const char *hint_name(uint32_t word)
{
    static const char *const names[] = {
        [7] = "xpaclri",    [8] = "pacia1716", [10] = "pacib1716", [12] = "autia1716",
        [14] = "autib1716", [25] = "paciasp",  [27] = "pacibsp",   [29] = "autiasp",
        [31] = "autibsp",   [32] = "bti",      [34] = "bti c",     [36] = "bti j",
        [38] = "bti jc"};
    const unsigned number = bits(word, 5, 7);
    return (word & 0xfffff01f) == NO_OPERATION && number < COUNT_OF(names) ? names[number] : NULL;
}

/* Of a branch, `adr` or a load of a literal, the last operand is an address. */
static enum reference_kind find_reference(uint32_t word, uint64_t address, uint64_t *out)
{
    int64_t distance = 0;
    const enum transfer transfer = transfer_of(word, &distance);
    if ((word & 0x9f000000) == 0x10000000)
        distance = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
    else if ((word & 0x3b000000) == 0x18000000)
        distance = signed_bits(word, 5, 19) * WORD;
    else if (transfer != CALLS && transfer != BRANCHES && transfer != JUMPS)
        return REFERENCE_NONE;
    *out = address + (uint64_t)distance;
    return REFERENCE_BRANCH;
}

static void replace_number(struct decoded *decoded, const char *prefix, uint64_t value)
{
    char *const at = strchr(decoded->operands, '#');
    if (at)
        snprintf(at, sizeof decoded->operands - (size_t)(at - decoded->operands), "%s%" PRIx64,
                 prefix, value);
}

/* Where Capstone 4 leaves the reader to work a number out. */
static void spell_as_objdump(uint32_t word, struct decoded *decoded)
{
    const bool inverts = text_equal(decoded->mnemonic, "movn");
    if (inverts || text_equal(decoded->mnemonic, "movz")) {
        const uint64_t value = (uint64_t)bits(word, 5, 16) << bits(word, 21, 2) * 16;
        replace_number(decoded, "#0x",
                       (inverts ? ~value : value) & (word >> 31 ? UINT64_MAX : UINT32_MAX));
        strcpy(decoded->mnemonic, "mov");
    } else if ((word & 0x7f8003e0) == 0x320003e0 && text_equal(decoded->mnemonic, "orr")) {
        char *const zero = strchr(decoded->operands, ','), *const last = strrchr(zero, ',');
        memmove(zero, last, strlen(last) + 1);
        strcpy(decoded->mnemonic, "mov");
    } else if ((word & 0x3b300c00) == 0x38100400) { /* steps back after a load or store */
        replace_number(decoded, "#-0x", (uint64_t)-signed_bits(word, 12, 9));
    } else if ((word & 0x9f000000) == 0x90000000 && strchr(decoded->operands, '#')) { /* adrp */
        replace_number(decoded, "", strtoull(strchr(decoded->operands, '#') + 1, NULL, 0));
    }
}

size_t disassemble(const uint8_t *bytes, size_t size, uint64_t address, struct disassembly *out)
{
    *out = (struct disassembly){0};
    if (size < WORD)
        return 0;
    const uint32_t word = first_word(bytes, size);
    struct decoded decoded;
    if (hint_name(word)) {
        snprintf(out->text, sizeof out->text, "%s", hint_name(word));
    } else if (!decoder_decode(word, address, &decoded)) {
        snprintf(out->text, sizeof out->text, ".inst 0x%08" PRIx32, word);
    } else {
        spell_as_objdump(word, &decoded);
        out->reference = find_reference(word, address, &out->target);
        char *const last = strrchr(decoded.operands, '#');
        if (out->reference != REFERENCE_NONE && last)
            snprintf(last, sizeof decoded.operands - (size_t)(last - decoded.operands), "%" PRIx64,
                     out->target);
        snprintf(out->text, sizeof out->text, "%s%s%s", decoded.mnemonic,
                 *decoded.operands ? " " : "", decoded.operands);
    }
    return WORD;
}

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *out)
{
    static const enum instruction_flow flows[] = {
        [GOES_ON] = FLOW_NEXT,    [CALLS] = FLOW_CALL, [CALLS_REGISTER] = FLOW_CALL_COMPUTED,
        [BRANCHES] = FLOW_BRANCH, [JUMPS] = FLOW_JUMP, [JUMPS_TO_REGISTER] = FLOW_JUMP_COMPUTED,
        [RETURNS] = FLOW_RETURN,  [FAULTS] = FLOW_HALT};
    const uint32_t word = first_word(bytes, size);
    int64_t distance = 0;
    const enum instruction_flow flow = flows[transfer_of(word, &distance)];
    *out = (struct instruction){.target = flow_is_direct(flow) ? address + (uint64_t)distance : 0,
                                .flow = word == SYSTEM_CALL ? FLOW_SYSTEM_CALL : flow,
                                .role = word == NO_OPERATION ? ROLE_FILLER : ROLE_OTHER,
                                .length = WORD};
    return size >= WORD;
}

static bool starts_with_any(const char *mnemonic, const char *const *stems)
{
    while (*stems && !text_starts_with(mnemonic, *stems))
        stems++;
    return *stems;
}

struct instruction_timing instruction_timing(const uint8_t *bytes, size_t size)
{
    static const char *const slow[] = {"sdiv", "udiv", "fdiv", "fsqrt", "dmb", "dsb",
                                       "isb",  "svc",  "mrs",  "msr",   "dc",  NULL};
    static const char *const lasting[] = {
        "mul", "madd", "msub", "mneg", "smul", "umul", "smadd", "umadd", "smsub", "umsub",
        "mla", "pmul", "f",    "scvt", "ucvt", "aes",  "sha",   "crc32", NULL};
    const uint32_t word = first_word(bytes, size);
    struct decoded decoded;
    if (!decoder_decode(word, 0, &decoded))
        return (struct instruction_timing){0};
    return (struct instruction_timing){decoded.reads, decoded.writes,
                                       .touches_memory = is_load_or_store(word) &&
                                                         !text_starts_with(decoded.mnemonic, "prf"),
                                       .is_slow = starts_with_any(decoded.mnemonic, slow),
                                       .takes_cycles = starts_with_any(decoded.mnemonic, lasting)};
}
