#include "arch/x86_64/emulate/arithmetic.h"

static void set_flag(struct bits *flags, enum status_flag flag, bool is_set)
{
    flags->value |= is_set ? flag : 0;
    flags->known |= flag;
}

static bool top_bit(uint64_t value, unsigned size)
{
    return value >> (8 * size - 1) & 1;
}

static struct arithmetic_result with_usual_flags(struct bits value, unsigned size)
{
    struct arithmetic_result result = {bits_low(value, size), BITS_UNKNOWN};
    if (result.value.value || bits_are_known(result.value))
        set_flag(&result.flags, FLAG_ZERO, !result.value.value);
    if (top_bit(value.known, size))
        set_flag(&result.flags, FLAG_SIGN, top_bit(value.value, size));
    if ((uint8_t)value.known == UINT8_MAX)
        set_flag(&result.flags, FLAG_PARITY, !__builtin_parity((uint8_t)value.value));
    return result;
}

static struct arithmetic_result add(unsigned size, struct bits a, struct bits b, struct bits carry)
{
    struct arithmetic_result result = with_usual_flags(bits_add(bits_add(a, b), carry), size);
    const uint64_t sum = result.value.value;
    if (bits_are_known(result.value)) {
        set_flag(&result.flags, FLAG_CARRY,
                 top_bit((a.value & b.value) | ((a.value | b.value) & ~sum), size));
        set_flag(&result.flags, FLAG_OVERFLOW, top_bit((a.value ^ sum) & (b.value ^ sum), size));
    }
    return result;
}

static struct bits invert(struct bits bits)
{
    return (struct bits){~bits.value & bits.known, bits.known};
}

/* a - b - borrow is a + ~b + !borrow, with the opposite carry. */
static struct arithmetic_result subtract(unsigned size, struct bits a, struct bits b,
                                         struct bits borrow)
{
    struct arithmetic_result result = add(size, a, invert(b), bits_xor(borrow, bits_exactly(1)));
    result.flags.value ^= result.flags.known & FLAG_CARRY;
    return result;
}

static struct bits both(struct bits a, struct bits b)
{
    return (struct bits){a.value & b.value,
                         (a.known & b.known) | invert(a).value | invert(b).value};
}

static struct bits either(struct bits a, struct bits b)
{
    return invert(both(invert(a), invert(b)));
}

static struct arithmetic_result logical(struct bits value, unsigned size)
{
    struct arithmetic_result result = with_usual_flags(value, size);
    result.flags.known |= FLAG_CARRY | FLAG_OVERFLOW;
    return result;
}

static struct bits shift_left(struct bits a, unsigned count)
{
    return (struct bits){a.value << count, ~(~a.known << count)};
}

static struct bits shift_right(struct bits a, unsigned count)
{
    return (struct bits){a.value >> count, ~(~a.known >> count)};
}

static struct bits shift_signed(struct bits a, unsigned count)
{
    return (struct bits){(uint64_t)((int64_t)a.value >> count),
                         (uint64_t)((int64_t)a.known >> count)};
}

static struct arithmetic_result shift(enum opcode opcode, unsigned size, struct bits a,
                                      unsigned count)
{
    const unsigned width = 8 * size;
    if (opcode == OP_ROTATE_LEFT || opcode == OP_ROTATE_RIGHT) {
        const unsigned up = (opcode == OP_ROTATE_LEFT ? count : 64 - count) % width;
        return (struct arithmetic_result){
            either(shift_left(a, up), shift_right(a, (width - up) % width))};
    }
    const struct bits value = opcode == OP_SHIFT_LEFT ? shift_left(a, count)
                              : opcode == OP_SHIFT_RIGHT
                                  ? shift_right(a, count)
                                  : shift_signed(bits_signed(a, size), count);
    struct arithmetic_result result = with_usual_flags(value, size);
    if (count < width && bits_are_known(a))
        set_flag(&result.flags, FLAG_CARRY,
                 a.value >> (opcode == OP_SHIFT_LEFT ? width - count : count - 1) & 1);
    return result;
}

static struct arithmetic_result count_bits(enum opcode opcode, unsigned size, struct bits a)
{
    /* Of zero, `bsf` and `tzcnt` differ, and older processors run the second as the first. */
    if (!bits_are_known(a) || (!a.value && opcode != OP_COUNT_ONES && opcode != OP_SWAP_BYTES))
        return (struct arithmetic_result){0};
    if (opcode == OP_SWAP_BYTES)
        return (struct arithmetic_result){
            bits_exactly(__builtin_bswap64(a.value) >> (64 - 8 * size))};
    const int count = opcode == OP_COUNT_ONES        ? __builtin_popcountll(a.value)
                      : opcode == OP_TRAILING_ZEROES ? __builtin_ctzll(a.value)
                                                     : 63 - __builtin_clzll(a.value);
    return (struct arithmetic_result){bits_exactly((uint64_t)count)};
}

struct arithmetic_result arithmetic_compute(enum opcode opcode, unsigned size, struct bits left,
                                            struct bits right, struct bits flags)
{
    const struct bits a = bits_low(left, size), b = bits_low(right, size);
    const struct bits carry = both(flags, bits_exactly(FLAG_CARRY));
    const struct bits count = both(b, bits_exactly(size == 8 ? 63 : 31));
    switch (opcode) {
    case OP_ADD:
    case OP_ADD_CARRY:
        return add(size, a, b, opcode == OP_ADD ? bits_exactly(0) : carry);
    case OP_SUBTRACT:
    case OP_SUBTRACT_CARRY:
        return subtract(size, a, b, opcode == OP_SUBTRACT ? bits_exactly(0) : carry);
    case OP_AND:
    case OP_AND_NOT:
        return logical(both(opcode == OP_AND ? a : invert(a), b), size);
    case OP_OR:
        return logical(either(a, b), size);
    case OP_XOR:
        return logical(bits_xor(a, b), size);
    case OP_MULTIPLY:
        return (struct arithmetic_result){bits_carried(a.value * b.value, a, b)};
    case OP_SHIFT_LEFT ... OP_ROTATE_RIGHT:
        if (!bits_are_known(count))
            return (struct arithmetic_result){0};
        return count.value ? shift(opcode, size, a, (unsigned)count.value)
                           : (struct arithmetic_result){a, flags};
    case OP_BIT_TEST:
        if (!bits_are_known(count))
            return (struct arithmetic_result){0};
        return (struct arithmetic_result){
            .flags = bits_only(shift_right(a, (unsigned)count.value % (8 * size)), FLAG_CARRY)};
    default:
        return count_bits(opcode, size, b);
    }
}

static struct bits flag_of(struct bits flags, enum status_flag flag)
{
    return flags.known & flag ? bits_exactly((flags.value & flag) != 0) : BITS_UNKNOWN;
}

struct bits arithmetic_condition(unsigned condition, struct bits flags)
{
    const struct bits carry = flag_of(flags, FLAG_CARRY), zero = flag_of(flags, FLAG_ZERO);
    const struct bits sign = flag_of(flags, FLAG_SIGN), overflow = flag_of(flags, FLAG_OVERFLOW);
    const struct bits less = bits_xor(sign, overflow);
    /* Each odd condition is the opposite of the one before it. */
    const struct bits even[] = {overflow, carry,
                                zero,     either(carry, zero),
                                sign,     flag_of(flags, FLAG_PARITY),
                                less,     either(less, zero)};
    if (condition >= CONDITION_UNKNOWN || !(even[condition / 2].known & 1))
        return BITS_UNKNOWN;
    return bits_exactly(even[condition / 2].value ^ (condition & 1));
}
