/* Code for targets that copy some into memory of their own, as a JIT compiler does. */
#pragma once

#include <string.h>

#if defined(__x86_64__)
#define CODE_ENTER "push %rbp; mov %rsp, %rbp\n"
#define CODE_COUNT_FIRST_DOWN "1: dec %rdi; jnz 1b\n"
#define CODE_COUNT_SECOND_DOWN "1: dec %rsi; jnz 1b\n"
#define CODE_CALL_FIRST "call *%rdi\n"
#define CODE_STORE_AT_FIRST "movb $1, (%rdi)\n"
#define CODE_LEAVE "pop %rbp; ret\n"
#elif defined(__aarch64__)
#define CODE_ENTER "stp x29, x30, [sp, #-16]!; mov x29, sp\n"
#define CODE_COUNT_FIRST_DOWN "1: subs x0, x0, #1; b.ne 1b\n"
#define CODE_COUNT_SECOND_DOWN "1: subs x1, x1, #1; b.ne 1b\n"
#define CODE_CALL_FIRST "blr x0\n"
#define CODE_STORE_AT_FIRST "strb wzr, [x0]\n"
#define CODE_LEAVE "ldp x29, x30, [sp], #16; ret\n"
#endif

/* aarch64 cannot reach a local label through the GOT. */
#define LABELS __attribute__((visibility("hidden"))) extern const char

/* Defines `name` and `name_end` around the code. */
#define DEFINE_CODE(name, code) \
    LABELS name[], name##_end[]; \
    __asm__(".pushsection .rodata\n.balign 4\n" #name ":\n" code #name "_end:\n.popsection")

static inline void *copy_code(void *place, const char *start, const char *end)
{
    memcpy(place, start, (size_t)(end - start));
    __builtin___clear_cache(place, (char *)place + (end - start));
    return place;
}
