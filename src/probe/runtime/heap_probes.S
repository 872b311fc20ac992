/* The heap probes' fast paths. They run only where a function starts or ends, so they may change
 * the flags, but no register. */
#include "probe/runtime/heap.h"
#include "probe/runtime/probe_macros.inc"

/* Calls a C function with a struct heap_call and the register `result`, and returns. */
.macro SLOW_PATH function, result=%rax
    .irp register, rbp, r11, r10, r9, r8, rcx, rdx, rsi, rdi, rax
    push %\register
    .endr
    mov \result, %rsi
    mov %rsp, %rdi
    mov %rsp, %rbp
    and $-16, %rsp
    call \function
    mov %rbp, %rsp
    .irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rbp
    pop %\register
    .endr
    ret
.endm

.macro OPEN_UNSAMPLED
    cmpq $0, %gs:HEAP_OPEN_RETURN
    jne runtime_heap_enter
    cmp %rdi, %gs:HEAP_BUDGET
    jbe runtime_heap_enter
    sub %rdi, %gs:HEAP_BUDGET
    mov %rsp, %gs:HEAP_OPEN
.endm

.macro LEAVE result
    cmp %rsp, %gs:HEAP_OPEN
    jne 1f
    cmpq $0, %gs:HEAP_PENDING
    jne 2f
    movq $0, %gs:HEAP_OPEN_RETURN
    movq $0, %gs:HEAP_OPEN
1:  ret
2:  SLOW_PATH runtime_heap_on_exit, \result
.endm

    .section profkit_runtime, "ax", @progbits

    .balign 64
EXPORT runtime_heap_malloc
    OPEN_UNSAMPLED
    pushq HEAP_TO_RETURN_ADDRESS(%rsp)
    popq %gs:HEAP_OPEN_RETURN
    ret

    .balign 64
EXPORT runtime_heap_new
    OPEN_UNSAMPLED
    ret

EXPORT runtime_heap_enter
    SLOW_PATH runtime_heap_on_entry

    .balign 64
EXPORT runtime_heap_free
    push %rax
    imul $HEAP_FILTER_HASH, %edi, %eax
    shr $32 - HEAP_FILTER_BITS, %eax
    add %gs:HEAP_FILTER, %rax
    cmpb $0, %gs:(%rax)
    pop %rax
    jne 1f
    ret
1:  SLOW_PATH runtime_heap_on_free

    .balign 64
EXPORT runtime_heap_leave
    LEAVE %rax

/* At a jump to memset or the like, which is given the block and returns it. */
EXPORT runtime_heap_leave_to_fill
    LEAVE %rdi

    .section .note.GNU-stack, "", @progbits
