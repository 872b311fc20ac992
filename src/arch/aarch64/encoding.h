/* The few instructions that frames and stops depend on. Each is one word, so a mask tells it. */
#pragma once

#include "arch/interface/frames.h"

#include <string.h>
#include <sys/syscall.h>

enum { WORD = 4, ARGUMENT_COUNT = 6 };

static const uint32_t SYSTEM_CALL = 0xd4000001; /* svc #0 */
static const uint32_t NO_OPERATION = 0xd503201f;

/* The instruction so many after the place. Outside the code it is 0, which is undefined. */
static inline uint32_t word_at(struct code_position code, ptrdiff_t index)
{
    const size_t at = code.at + (size_t)(index * WORD);
    uint32_t word = 0;
    if (at < code.size && code.size - at >= WORD)
        memcpy(&word, code.bytes + at, sizeof word);
    return word;
}

static inline uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    const int64_t sign = INT64_C(1) << (count - 1);
    return (bits(word, lowest, count) ^ sign) - sign;
}

/* The registers that most instructions write and take as a base. */
static inline unsigned first_register(uint32_t word)
{
    return bits(word, 0, 5);
}

static inline unsigned base_register(uint32_t word)
{
    return bits(word, 5, 5);
}

/* `movz` of 32 or 64 bits. */
static inline bool sets_number(uint32_t word, unsigned id, unsigned number)
{
    return (word & 0x7fffffff) == (0x52800000 | number << 5 | id);
}

static inline bool is_landing_pad(uint32_t word)
{
    return (word & 0xffffff3f) == 0xd503241f;
}

static inline bool is_load_or_store(uint32_t word)
{
    return (word & 0x0a000000) == 0x08000000;
}

static inline bool is_clone_call(int64_t number)
{
    return number == SYS_clone || number == SYS_clone3;
}

enum transfer {
    GOES_ON,
    CALLS,
    CALLS_REGISTER,
    BRANCHES,
    JUMPS,
    JUMPS_TO_REGISTER,
    RETURNS,
    FAULTS,
};

/* `*distance` is set for a direct one. The forms that check a signature count as the plain ones. */
static inline enum transfer transfer_of(uint32_t word, int64_t *distance)
{
    *distance = 0;
    if ((word & 0x7c000000) == 0x14000000) {
        *distance = signed_bits(word, 0, 26) * WORD;
        return word >> 31 ? CALLS : JUMPS;
    }
    const bool tests_bit = (word & 0x7e000000) == 0x36000000;
    if (tests_bit || (word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) {
        *distance = signed_bits(word, 5, tests_bit ? 14 : 19) * WORD;
        return BRANCHES;
    }
    if ((word & 0xfe9f0000) == 0xd61f0000) {
        static const enum transfer kinds[] = {JUMPS_TO_REGISTER, CALLS_REGISTER, RETURNS, FAULTS};
        return kinds[bits(word, 21, 2)];
    }
    const bool is_breakpoint = word >> 21 == 0x6a1 || word >> 21 == 0x6a2; /* brk, hlt */
    return is_breakpoint || !(word >> 16) ? FAULTS : GOES_ON;
}

static inline enum transfer transfer_at(struct code_position code, ptrdiff_t index)
{
    return transfer_of(word_at(code, index), &(int64_t){0});
}

static inline bool transfer_is_call(enum transfer transfer)
{
    return transfer == CALLS || transfer == CALLS_REGISTER;
}
