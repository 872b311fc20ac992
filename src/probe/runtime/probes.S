/* The probes. Each keeps every register and flag, and uses only the stack below its stub's.
 *
 * At each event, the time since the one before goes to the innermost open call. Calls end by stack
 * height, never by name: an event ends every call made at its height or deeper, so a missed exit
 * is made good by the next event. Heights count down from the top of the thread's own stack, and
 * wrap, which puts any other stack (a signal's, a coroutine's) deeper than all of it. */
#include "probe/runtime/block.h"

#include <asm/unistd.h>

#define SIG_UNBLOCK 1
#define SIG_SETMASK 2
#define SIGURG 23
#define SIGWINCH 28

/* Where the stub's argument is, once SAVE has run. */
#define ARGUMENT 56(%rsp)
/* A probe that much deeper than a later one was left by a longjmp out of a signal handler. */
#define ABANDONED_WITHIN 0x10000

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

/* In: rsi the top frame. Out: rax the thread's clock, ecx the top frame's context.
 * A probe may run faster than it did when its cost was measured. The clock must still never go
 * back, or a caller's time could be less than its callee's. */
.macro CHARGE cost, long_gap, charged, first_change
    rdtsc
    shl $32, %rdx
    or %rax, %rdx
    mov %rdx, %rax
    sub %gs:STATE_LAST, %rax
\first_change:
    mov %rdx, %gs:STATE_LAST
    mov %gs:FRAME_CONTEXT(%rsi), %ecx
    cmp %gs:STATE_GAP_LIMIT, %rax
    ja \long_gap
\charged:
    xor %edx, %edx
    sub %gs:\cost, %rax
    cmovl %rdx, %rax
    add %rax, %gs:NODE_SELF(%rcx)
    add %gs:STATE_CLOCK, %rax
    mov %rax, %gs:STATE_CLOCK
.endm

/* Ends the top frame, and all others deeper than rdi. In: rsi the top frame, rax the clock. */
.macro END_CALLS
1:  mov %gs:FRAME_RECORD(%rsi), %ecx
    decl %gs:NODE_DEPTH(%rcx)
    jnz 2f
    mov %rax, %rdx
    sub %gs:FRAME_CLOCK(%rsi), %rdx
    add %rdx, %gs:NODE_INCLUSIVE(%rcx)
    mov %gs:STATE_OFF, %rdx
    sub %gs:FRAME_OFF(%rsi), %rdx
    add %rdx, %gs:NODE_INCLUSIVE_OFF(%rcx)
2:  sub $FRAME_SIZE, %esi
    cmp %rdi, %gs:FRAME_HEIGHT(%rsi)
    ja 1b
    mov %esi, %gs:STATE_TOP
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

/* Goes on at `resume` if the probe that seems to be running never will again. */
.macro UNLESS_INTERRUPTING resume
    mov %rsp, %rax
    sub %gs:STATE_BUSY, %rax
    cmp $ABANDONED_WITHIN, %rax
    jb \resume
.endm

    .section profkit_runtime, "ax", @progbits
    .globl runtime_enter, runtime_leave, runtime_recover, runtime_notify, runtime_notified
    .globl runtime_entry_begun, runtime_entry_first_change
    .hidden runtime_entry_begun

    .balign 64
runtime_enter:
    SAVE
    cmpq $0, %gs:STATE_BUSY
    jne .Lenter_while_busy
runtime_entry_begun:
    mov %rsp, %gs:STATE_BUSY
    mov %gs:STATE_TOP, %esi
    CHARGE STATE_ENTER_COST, .Lenter_after_long_gap, .Lenter_charged, runtime_entry_first_change
    mov %gs:STATE_STACK_TOP, %rdi
    sub %rsp, %rdi
    cmp %rdi, %gs:FRAME_HEIGHT(%rsi)
    ja .Lend_abandoned_calls
.Lpush:
    cmp $(FRAME_LIMIT - 1) * FRAME_SIZE, %esi
    jae .Ltoo_deep
    add $FRAME_SIZE, %esi
    inc %rdi
    mov %rdi, %gs:FRAME_HEIGHT(%rsi)
    mov %rax, %gs:FRAME_CLOCK(%rsi)
    mov %gs:STATE_OFF, %rax
    mov %rax, %gs:FRAME_OFF(%rsi)
    mov ARGUMENT, %edi
    mov %edi, %gs:FRAME_RECORD(%rsi)

    /* Look up the child of ecx for the record edi. */
    cmp %edi, %gs:NODE_RECORD(%rcx)
    je .Lrecursion
.Llook_up:
    imul $CONTEXT_HASH_PARENT, %ecx, %eax
    add %edi, %eax
    imul $CONTEXT_HASH_MIX, %eax, %eax
    shr $32 - BUCKET_BITS, %eax
    mov %gs:BLOCK_BUCKETS(, %rax, 4), %eax
.Lcompare:
    cmp %edi, %gs:NODE_RECORD(%rax)
    jne .Lnext_in_bucket
    cmp %ecx, %gs:NODE_PARENT(%rax)
    jne .Lnext_in_bucket
.Lfound:
    mov %eax, %gs:FRAME_CONTEXT(%rsi)
    incq %gs:NODE_CALLS(%rax)
    incl %gs:NODE_DEPTH(%rdi)
    mov %esi, %gs:STATE_TOP
.Lentered:
    movq $0, %gs:STATE_BUSY
    RESTORE_AND_RETURN

    /* Direct recursion has one context for all its depths, apart from that of the first call. */
.Lrecursion:
    mov %gs:NODE_PARENT(%rcx), %eax
    cmp %edi, %gs:NODE_RECORD(%rax)
    jne .Llook_up
    mov %ecx, %eax
    jmp .Lfound

.Lnext_in_bucket:
    mov %eax, %edx
    mov %gs:NODE_NEXT(%rax), %eax
    cmp %edx, %eax
    jb .Lcompare
    mov %edi, %eax
    cmp $BLOCK_RECORDS, %ecx
    jae .Lfound
    cmpl $CONTEXT_LIMIT, %gs:STATE_CONTEXT_COUNT
    jae .Lfound
    cmpl $CONTEXT_DEPTH_LIMIT, %gs:NODE_DEPTH(%rcx)
    jae .Lfound
    CALL_C runtime_add_context, %rdi, %rcx
    mov %eax, %eax
    jmp .Lfound

.Lend_abandoned_calls:
    CALL_C runtime_set_aside, %rdi, %rsi
    mov %gs:STATE_CLOCK, %rax
    END_CALLS
    mov %gs:FRAME_CONTEXT(%rsi), %ecx
    jmp .Lpush

.Lenter_after_long_gap:
    CALL_C runtime_weigh_gap, %rax, %rcx
    jmp .Lenter_charged

.Ltoo_deep:
    mov ARGUMENT, %edi
    incq %gs:NODE_UNTIMED(%rdi)
    jmp .Lentered

    /* A signal handler has interrupted a probe, whose half-made changes must stay as they are. */
.Lenter_while_busy:
    UNLESS_INTERRUPTING runtime_entry_begun
    mov ARGUMENT, %edi
    incq %gs:NODE_UNTIMED(%rdi)
    RESTORE_AND_RETURN

/* Starts an exit: rsi is then the top frame, and rdi the height. */
.macro BEGIN_EXIT name
    SAVE
    cmpq $0, %gs:STATE_BUSY
    jne .L\name\()_while_busy
.L\name:
    mov %rsp, %gs:STATE_BUSY
    mov %gs:STATE_TOP, %esi
    mov %gs:STATE_STACK_TOP, %rdi
    sub %rsp, %rdi
.endm

    .balign 64
runtime_leave:
    BEGIN_EXIT leave
    lea 1(%rdi), %rax
    cmp %rax, %gs:FRAME_HEIGHT(%rsi)
    jne .Lnot_innermost
.Lend_calls:
    CHARGE STATE_LEAVE_COST, .Lleave_after_long_gap, .Lleave_charged, .Lleave_first_change
    END_CALLS
.Lleft:
    movq $0, %gs:STATE_BUSY
    RESTORE_AND_RETURN

.Lnot_innermost:
    ja 1f
    cmpl $0, %gs:STATE_ASIDE_COUNT
    je .Lleft
1:  CALL_C runtime_find_call, %rdi, %rsi
    mov %gs:STATE_TOP, %esi
    jmp .Lend_deeper_calls

runtime_recover:
    BEGIN_EXIT recover
.Lend_deeper_calls:
    cmp %rdi, %gs:FRAME_HEIGHT(%rsi)
    ja .Lend_calls
    jmp .Lleft

.Lrecover_while_busy:
    UNLESS_INTERRUPTING .Lrecover
    RESTORE_AND_RETURN

.Lleave_after_long_gap:
    CALL_C runtime_weigh_gap, %rax, %rcx
    jmp .Lleave_charged

.Lleave_while_busy:
    UNLESS_INTERRUPTING .Lleave
    RESTORE_AND_RETURN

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

    .text
    .globl runtime_exercise
    .type runtime_exercise, @function
runtime_exercise:
    call .Lprobed
    dec %rdi
    jnz runtime_exercise
    ret
.Lprobed:
    push $BLOCK_RECORDS
    call runtime_enter
    call runtime_leave
    lea 8(%rsp), %rsp
    ret
    .size runtime_exercise, . - runtime_exercise

    .section .note.GNU-stack, "", @progbits
