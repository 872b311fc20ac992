/* Hashes for in-memory tables. They are not stable between versions: never save one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_word(uint64_t word)
{
    const __uint128_t product = (__uint128_t)(word ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t hash_combine(uint64_t hash, uint64_t word)
{
    return hash_word(hash * 0xff51afd7ed558ccdU + word);
}

uint64_t hash_bytes(const void *bytes, size_t size);
