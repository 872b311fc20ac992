/* The probes that only time calls, their gauge, and the one that calls for the tracer. */
#include "probe/runtime/timed_probes.inc"

#include <asm/unistd.h>

#define SIG_UNBLOCK 1
#define SIG_SETMASK 2
#define SIGURG 23
#define SIGWINCH 28

    TIMED_PROBES runtime_timing

/* See gauge.h. The first few probes only warm the processor up. */
EXPORT runtime_gauge
    lea 4(%rdi), %rsi
    push $0
    push $0
    mov %rsp, %r8
1:  call 2f
    dec %rsi
    cmp %rdi, %rsi
    cmove %r9, %r10
    test %rsi, %rsi
    jnz 1b
    add $16, %rsp
    mov %r9, %rax
    sub %r10, %rax
    ret
2:  SAVE
    rdtsc
    shl $32, %rdx
    or %rax, %rdx
    mov %rdx, %r9
    .rept 10 /* enough work to be slowed as a probe is when the core is shared */
    mov (%r8), %rax
    add %rdx, %rax
    imul $3, %eax, %ecx
    mov %rcx, 8(%r8)
    .endr
    RESTORE_AND_RETURN

    .globl runtime_notify, runtime_notified

/* Stops the thread for its tracer with a signal. Without a tracer, it goes straight on. */
runtime_notify:
    SAVE
    push %r10
    push %r11
    push %r8
    push $0
    mov $__NR_rt_sigpending, %eax
    mov %rsp, %rdi
    mov $8, %esi
    syscall
    mov $SIGURG, %r8d
    testl $1 << (SIGURG - 1), (%rsp)
    jz 1f
    mov $SIGWINCH, %r8d /* unblocking the first would deliver the program's own */
1:  xor %eax, %eax
    lea -1(%r8), %ecx
    bts %ecx, %eax
    mov %rax, (%rsp)
    mov $__NR_rt_sigprocmask, %eax
    mov $SIG_UNBLOCK, %edi
    mov %rsp, %rsi
    mov %rsp, %rdx
    mov $8, %r10d
    syscall
    mov $__NR_getpid, %eax
    syscall
    mov %eax, %edi
    mov $__NR_gettid, %eax
    syscall
    mov %eax, %esi
    mov %r8d, %edx
    mov $__NR_tgkill, %eax
    syscall
runtime_notified:
    mov $__NR_rt_sigprocmask, %eax
    mov $SIG_SETMASK, %edi
    mov %rsp, %rsi
    xor %edx, %edx
    syscall
    pop %rax
    pop %r8
    pop %r11
    pop %r10
    RESTORE_AND_RETURN

    .section .note.GNU-stack, "", @progbits
