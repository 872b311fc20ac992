/* What all probes are made of. A probe keeps every register and flag, and uses only the stack below
 * its stub's. */
#pragma once

#include "probe/runtime/block.h"

/* Where the program's registers and the stub's argument are, once SAVE has run. */
#define SAVED_RDI 0(%rsp)
#define SAVED_RSI 8(%rsp)
#define SAVED_RDX 16(%rsp)
#define SAVED_RCX 24(%rsp)
#define SAVED_RAX 40(%rsp)
#define ARGUMENT 56(%rsp)

.macro EXPORT name
    .globl \name
    .hidden \name
\name:
.endm

.macro SAVE
    push %rax
    lahf
    seto %al
    push %rax
    push %rcx
    push %rdx
    push %rsi
    push %rdi
.endm

.macro RESTORE_AND_RETURN
    pop %rdi
    pop %rsi
    pop %rdx
    pop %rcx
    pop %rax
    add $0x7f, %al
    sahf
    pop %rax
    ret
.endm

/* Calls a C function with two arguments. Its result is in rax, and rdx is lost. */
.macro CALL_C function, first, second
    .irp register, rbp, rcx, rsi, rdi, r8, r9, r10, r11
    push %\register
    .endr
    mov %rsp, %rbp
    and $-16, %rsp
    mov \second, %rsi
    mov \first, %rdi
    call \function
    mov %rbp, %rsp
    .irp register, r11, r10, r9, r8, rdi, rsi, rcx, rbp
    pop %\register
    .endr
.endm
