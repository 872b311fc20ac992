/* The heap probes' routines, and the guards that spare most calls of them. They run only where a
 * function starts or ends, so they may change the flags and the red zone, but no register. */
#include "probe/runtime/heap.h"
#include "probe/runtime/probe_macros.inc"

/* Calls a C function with a struct heap_call and the register `result`. */
.macro ROUTINE name, function, result=%rax
    .section profkit_runtime, "ax", @progbits
    .balign 16
\name:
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

    ROUTINE enter, runtime_heap_on_entry
    ROUTINE release, runtime_heap_on_free
    ROUTINE leave_with_result, runtime_heap_on_exit
    ROUTINE leave_with_argument, runtime_heap_on_exit, %rdi

/* A struct guarded_routine. */
.macro GUARDED name, routine, guard
    .section .data.rel.ro, "aw"
    .balign 8
EXPORT \name
    .quad \routine, \guard, \guard\()_branched, \guard\()_end
.endm

.macro OPEN_UNSAMPLED guard
\guard:
    cmpq $HEAP_GIVES_WAY_PENDING, %gs:HEAP_OPEN_RETURN
    jae 1f
    cmp %gs:HEAP_BUDGET, %rdi
1:  jae .Lthe_call
\guard\()_branched:
    sub %rdi, %gs:HEAP_BUDGET
    mov %rsp, %gs:HEAP_OPEN
.endm

    .section .rodata

    OPEN_UNSAMPLED malloc_guard
    pushq (%rsp)
    popq %gs:HEAP_OPEN_RETURN
malloc_guard_end:

    OPEN_UNSAMPLED new_guard
    movq $HEAP_GIVES_WAY, %gs:HEAP_OPEN_RETURN
new_guard_end:

free_guard:
    push %rax
    imul $HEAP_FILTER_FACTOR, %rdi, %rax
    shr $HEAP_FILTER_SHIFT, %rax
    movzwl %ax, %eax
    add %gs:HEAP_FILTER, %rax
    cmpb $0, %gs:(%rax)
    pop %rax
    jne .Lthe_call
free_guard_branched:
free_guard_end:

leave_guard:
    cmp %rsp, %gs:HEAP_PENDING_AT
    je .Lthe_call
leave_guard_branched:
    cmp %rsp, %gs:HEAP_OPEN
    jne leave_guard_end
    movq $0, %gs:HEAP_OPEN_RETURN
leave_guard_end:

no_guard:
no_guard_branched:
no_guard_end:
    .skip 128 /* which gives those branches their long form */
.Lthe_call:

    GUARDED runtime_heap_malloc, enter, malloc_guard
    GUARDED runtime_heap_new, enter, new_guard
    GUARDED runtime_heap_enter, enter, no_guard
    GUARDED runtime_heap_free, release, free_guard
    GUARDED runtime_heap_leave, leave_with_result, leave_guard
    GUARDED runtime_heap_leave_to_fill, leave_with_argument, leave_guard

    .section .note.GNU-stack, "", @progbits
