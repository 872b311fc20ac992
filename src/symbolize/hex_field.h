/* The numbers in the kernel's symbol list and in JIT maps. Those have too many lines for strtoull,
 * which would also skip over line ends and take signs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reads hex digits, with or without 0x, and the blanks that must follow them. */
static inline bool hex_field_read(char **text, uint64_t *out)
{
    char *at = *text;
    if (at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
        at += 2;
    const char *const digits = at;
    uint64_t value = 0;
    for (;; at++) {
        const unsigned decimal = (unsigned)(*at - '0'), letter = (unsigned)((*at | ' ') - 'a');
        if (decimal > 9 && letter > 5)
            break;
        value = value << 4 | (decimal <= 9 ? decimal : letter + 10);
    }
    if (at == digits || at - digits > 16 || (*at != ' ' && *at != '\t'))
        return false;
    while (*at == ' ' || *at == '\t')
        at++;
    *text = at;
    *out = value;
    return true;
}
