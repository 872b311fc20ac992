/* A 64-bit value of which only some bits are known. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct bits {
    uint64_t value; /* 0 in the bits that are unknown */
    uint64_t known;
};

#define BITS_UNKNOWN ((struct bits){0, 0})

static inline uint64_t size_mask(unsigned bytes)
{
    return bytes >= 8 ? UINT64_MAX : (UINT64_C(1) << (8 * bytes)) - 1;
}

static inline struct bits bits_exactly(uint64_t value)
{
    return (struct bits){value, UINT64_MAX};
}

/* The same, knowing no more than the bits of `mask`. */
static inline struct bits bits_only(struct bits bits, uint64_t mask)
{
    return (struct bits){bits.value & mask, bits.known & mask};
}

/* The low `bytes`, with zeroes above them. */
static inline struct bits bits_low(struct bits bits, unsigned bytes)
{
    return (struct bits){bits.value & size_mask(bytes), bits.known | ~size_mask(bytes)};
}

/* The low `bytes`, with their sign above them. */
static inline struct bits bits_signed(struct bits bits, unsigned bytes)
{
    const unsigned spare = (64 - 8 * bytes) % 64;
    return (struct bits){(uint64_t)((int64_t)(bits.value << spare) >> spare),
                         (uint64_t)((int64_t)(bits.known << spare) >> spare)};
}

static inline bool bits_are_known(struct bits bits)
{
    return bits.known == UINT64_MAX;
}

static inline bool bits_conflict(struct bits a, struct bits b)
{
    return (a.value ^ b.value) & a.known & b.known;
}

/* All that `trusted` knows, and the rest from `other`. */
static inline struct bits bits_merge(struct bits trusted, struct bits other)
{
    return (struct bits){trusted.value | (other.value & ~trusted.known),
                         trusted.known | other.known};
}

/* `value` is a sum, difference or product of the two: it is right below their first unknown bit. */
static inline struct bits bits_carried(uint64_t value, struct bits a, struct bits b)
{
    const uint64_t both = a.known & b.known;
    return bits_only(bits_exactly(value), both & ~(both + 1));
}

static inline struct bits bits_add(struct bits a, struct bits b)
{
    return bits_carried(a.value + b.value, a, b);
}

static inline struct bits bits_subtract(struct bits a, struct bits b)
{
    return bits_carried(a.value - b.value, a, b);
}

static inline struct bits bits_xor(struct bits a, struct bits b)
{
    return bits_only(bits_exactly(a.value ^ b.value), a.known & b.known);
}
