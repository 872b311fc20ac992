/* Pieces of code that stub_writer.c copies into a target. A label after an instruction marks its
 * last four bytes as a field to fill in. They never run here. */
#include <asm/unistd.h>

#define FIELD 0x7fffffff /* forces the 32-bit form */
#define SIG_SETMASK 2

.macro LABEL name
    .globl \name
    .hidden \name
\name:
.endm

    .section .rodata

LABEL template_move_stack
    lea FIELD(%rsp), %rsp
LABEL template_push
    push $FIELD
LABEL template_call
    call .Lfar
LABEL template_jump
    jmp .Lfar
LABEL template_jump_through
    jmp *FIELD(%rip)
LABEL template_branch
    jo .Lfar
LABEL template_hop
    jmp .
LABEL template_harmless_prefix
    addr32
LABEL template_harmless_prefix_end

/* With a callee's address on the stack, enters it as a call from elsewhere would. The real call
 * keeps the processor's prediction of returns in step. The red zone is safe from signals. */
LABEL template_imitation
    call 1f
    int3
1:  mov %rax, -8(%rsp)
    mov 8(%rsp), %rax
    mov %rax, (%rsp)
    lea FIELD(%rip), %rax
LABEL template_imitation_field
    mov %rax, 8(%rsp)
    mov -8(%rsp), %rax
    lea 8(%rsp), %rsp
    jmp *-8(%rsp)
LABEL template_imitation_end

/* One instruction does the counting, so a signal handler cannot lose a count. */
LABEL template_count
    lea -128(%rsp), %rsp
    push %rax
    lahf
    seto %al
LABEL template_increment
    incq %gs:FIELD
LABEL template_count_field
    add $0x7f, %al
    sahf
    pop %rax
    lea 128(%rsp), %rsp

/* Makes one system call for the tracer. Should the tracer die meanwhile, the rest puts the thread
 * back as it was, from a struct detour_frame on its stack. */
LABEL template_detour
    syscall
    mov $__NR_rt_sigprocmask, %eax
    mov $SIG_SETMASK, %edi
    mov %rsp, %rsi
    mov $0, %edx
    mov $8, %r10d
    syscall
    .irp register, rax, rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11, rsp
    pop %\register
    .endr
    jmp *template_detour_end(%rip)
LABEL template_detour_end

    .skip 128
.Lfar:

    .section .note.GNU-stack, "", @progbits
