/* The probes that trace calls: the timing ones, with hooks that lead to tracing.c. One set traces
 * every call, and the other only slow ones. */
#include "probe/runtime/timed_probes.inc"
#include "probe/runtime/tracing.h"

/* Quicker than CALL_C: it keeps only what SAVE has not, and the code needs no aligned stack. */
.macro CALL_HOOK function
    .irp register, r8, r9, r10, r11
    push %\register
    .endr
    call \function
    .irp register, r11, r10, r9, r8
    pop %\register
    .endr
.endm

/* `kind` is how a call ends if the probe is its own exit. */
.macro CALL_END_HOOK function, event, kind
    mov SAVED_RAX, %rdx
    .ifc \event, leave
    mov $\kind, %ecx
    .else
    mov $TRACE_LEFT, %ecx
    .endif
    push %rax
    push %rsi
    push %rdi
    CALL_HOOK \function
    pop %rdi
    pop %rsi
    pop %rax
.endm

.macro WRITE_START
    mov SAVED_RDI, %rdi
    mov SAVED_RSI, %rdx
    mov SAVED_RDX, %rcx
    CALL_HOOK runtime_trace_start
.endm

/* The ring may be half written by a probe that this one has interrupted. */
.macro WRITE_UNTIMED
    cmp %rsp, %gs:STATE_BUSY
    je .Lown\@
    CALL_HOOK runtime_trace_drop
    jmp .Ldone\@
.Lown\@:
    mov SAVED_RDI, %rsi
    mov SAVED_RSI, %rdx
    mov SAVED_RDX, %rcx
    CALL_HOOK runtime_trace_untimed
.Ldone\@:
.endm

.macro WRITE_END event, kind=TRACE_RETURN
    CALL_END_HOOK runtime_trace_end, \event, \kind
.endm

.macro WRITE_TAIL_CALL event
    WRITE_END \event, TRACE_TAIL_CALL
.endm

    TIMED_PROBES runtime_tracing, on_entry=WRITE_START, on_end=WRITE_END, on_untimed=WRITE_UNTIMED, \
        leave_by_jump=runtime_tracing_jump, count=runtime_tracing_count
    EXIT_PROBE runtime_tracing_jump, leave, WRITE_TAIL_CALL

/* For a function whose exits have no probes. */
runtime_tracing_count:
    SAVE
    mov ARGUMENT, %edi
    incq %gs:NODE_UNTIMED(%rdi)
    cmpq $0, %gs:STATE_BUSY
    jne 2f
1:  mov %rsp, %gs:STATE_BUSY
    WRITE_UNTIMED
    movq $0, %gs:STATE_BUSY
    RESTORE_AND_RETURN
2:  UNLESS_INTERRUPTING 1b
    CALL_HOOK runtime_trace_drop
    RESTORE_AND_RETURN

.macro NOTE_START
    mov %gs:STATE_LAST, %rax
    mov %rax, %gs:FRAME_START(%rsi)
    mov SAVED_RDI, %rax
    mov SAVED_RSI, %rcx
    mov SAVED_RDX, %rdx
    mov %rax, %gs:NOTE_ARGUMENTS(%rsi)
    mov %rcx, %gs:NOTE_ARGUMENTS + 8(%rsi)
    mov %rdx, %gs:NOTE_ARGUMENTS + 16(%rsi)
    mov %gs:STATE_CLOCK, %rax
    cmpq $0, %gs:NOTE_CLOCK(%rsi)
    mov %rax, %gs:NOTE_CLOCK(%rsi)
    jne .Lnoted\@
    /* The note's first use may have faulted its page in, which must not make the call slow. */
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
    mov %rax, %gs:STATE_LAST
.Lnoted\@:
.endm

.macro WRITE_IF_SLOW event, kind=TRACE_RETURN
    mov %gs:STATE_CLOCK, %rdx
    sub %gs:FRAME_CLOCK(%rsi), %rdx
    add %gs:TRACE_SHORTEST, %rdx
    jnc .Lquick\@
    CALL_END_HOOK runtime_trace_slow_end, \event, \kind
.Lquick\@:
.endm

.macro WRITE_TAIL_CALL_IF_SLOW event
    WRITE_IF_SLOW \event, TRACE_TAIL_CALL
.endm

    TIMED_PROBES runtime_tracing_slow, on_entry=NOTE_START, on_end=WRITE_IF_SLOW, \
        leave_by_jump=runtime_tracing_slow_jump
    EXIT_PROBE runtime_tracing_slow_jump, leave, WRITE_TAIL_CALL_IF_SLOW

    .section .note.GNU-stack, "", @progbits
