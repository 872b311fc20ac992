/* The probes of a light run, which time the calls of some functions only in part: see light.h. */
#include "probe/runtime/length_macros.inc"
#include "probe/runtime/light.h"

/* Counts a call and notes it as open, unless it is to be timed. It changes rcx, rdx and the flags.
 * One instruction does the counting, so a signal handler cannot lose a count. */
.macro SKIP pushed, timed
    mov \pushed + 8(%rsp), %ecx
    mov %gs:LIGHT_CREDIT, %edx
    sub $1, %edx
    js \timed
    cmpl $PACE_LIGHT, %gs:NODE_PACE(%rcx)
    jne \timed
    mov %edx, %gs:LIGHT_CREDIT
    incq %gs:NODE_UNTIMED(%rcx)
    movzwl %gs:LIGHT_TOP, %edx
    add $SKIPPED_SIZE, %edx
    mov %ecx, %gs:SKIPPED_RECORD(%rdx)
    lea \pushed(%rsp), %rcx
    not %rcx
    mov %rcx, %gs:SKIPPED_KEY(%rdx)
    mov %edx, %gs:LIGHT_TOP
.endm

.macro POP_FLAGS
    add $0x7f, %al
    sahf
    pop %rax
.endm

.macro BEFORE_LIGHT name, event
    .ifc \event, enter
    push %rax
    lahf
    seto %al
    push %rcx
    push %rdx
    SKIP 24, 1f
    pop %rdx
    pop %rcx
    POP_FLAGS
    ret
1:  pop %rdx
    pop %rcx
    POP_FLAGS
    jmp 2f

    .balign 64
EXPORT \name\()_enter_without_flags
    push %rcx
    push %rdx
    SKIP 16, 1f
    pop %rdx
    pop %rcx
    ret
1:  pop %rdx
    pop %rcx
2:
    .endif

    /* Nothing here changes a flag. */
    .ifc \event, leave
    push %rcx
    push %rdx
    movzwl %gs:LIGHT_TOP, %edx
    mov %gs:SKIPPED_KEY(%rdx), %rcx
    lea 18(%rsp, %rcx), %rcx
    loop 1f /* unless rcx is 1; taken branches are most of a skipped call's cost */
    lea -SKIPPED_SIZE(%rdx), %edx
    mov %edx, %gs:LIGHT_TOP
    pop %rdx
    pop %rcx
    ret
1:  pop %rdx
    pop %rcx
    .endif
.endm

/* Forgets the skipped calls that are deeper than this exit. */
.macro END_SKIPPED
    movzwl %gs:LIGHT_TOP, %edx
1:  sub $SKIPPED_SIZE, %edx
    js 2f
    mov %gs:SKIPPED_KEY + SKIPPED_SIZE(%rdx), %rax
    add %gs:STATE_STACK_TOP, %rax
    add $SKIPPED_KEY_TO_HEIGHT, %rax
    cmp %rdi, %rax
    jbe 2f
    mov %edx, %gs:LIGHT_TOP
    jmp 1b
2:
.endm

/* A sample has what a pool would have had: the time on the CPU in a light call or next to one. */
.macro ADD_TO_SAMPLE event
    add %gs:LIGHT_OFF, %rdx
    sub %gs:STATE_OFF, %rdx
    mov %gs:FRAME_RECORD(%rsi), %ecx
    mov %gs:NODE_PACE(%rcx), %ecx
    and $PACE_LIGHT, %ecx
    .ifc \event, enter
    mov ARGUMENT, %eax
    mov %gs:NODE_PACE(%rax), %eax
    or %gs:LIGHT_ENDED_PACE, %eax
    movl $0, %gs:LIGHT_ENDED_PACE
    .else
    mov %gs:LIGHT_ENDED_PACE, %eax
    mov %ecx, %gs:LIGHT_ENDED_PACE
    .endif
    or %ecx, %eax
    and $PACE_LIGHT, %eax
    imul %rax, %rdx
    mov %gs:FRAME_CONTEXT(%rsi), %eax
    shr $3, %eax
    lea (%rax, %rax, 4), %eax
    add %rdx, %gs:SAMPLE_SELF(%rax, %rcx, 8)
.endm

.macro SAMPLE_GAP event
    mov %gs:LIGHT_CREDIT, %eax
    cmp %gs:LIGHT_GRANTED, %eax
    jne .Lsettle\@
    .ifc \event, enter
    decl %gs:LIGHT_CALLS_LEFT
    js .Lsettle\@
    .endif
    cmpl $PHASE_SAMPLING, %gs:LIGHT_PHASE
    jne .Lsettled\@
    cmp %gs:LIGHT_LONG_GAP, %rdx
    jg .Lsettled\@
    ADD_TO_SAMPLE \event
.Lsettled\@:
    mov %gs:STATE_OFF, %rax
    mov %rax, %gs:LIGHT_OFF
    mov %gs:FRAME_CONTEXT(%rsi), %ecx
    mov %gs:STATE_CLOCK, %rax

    .subsection 1
.Lsettle\@:
    .ifc \event, enter
    mov %gs:STATE_STACK_TOP, %rax
    sub %rsp, %rax
    .else
    xor %eax, %eax
    .endif
    CALL_C runtime_settle, %rdx, %rax
    /* An exit must end the frame that it has checked: a wiped or shared block may have none. */
    .ifc \event, enter
    mov %gs:STATE_TOP, %esi
    .endif
    jmp .Lsettled\@
    .subsection 0
.endm

.macro SAMPLE_CALL
    cmpl $PHASE_SAMPLING, %gs:LIGHT_PHASE
    jne 1f
    mov %gs:FRAME_CONTEXT(%rsi), %eax
    shr $3, %eax
    lea (%rax, %rax, 4), %eax
    mov %gs:NODE_PACE(%rdi), %ecx
    and $PACE_LIGHT, %ecx
    add %rcx, %gs:SAMPLE_CALLS(%rax)
1:
.endm

.macro ADD_TO_TRIAL event
    mov %rax, %rdx
    sub %gs:FRAME_CLOCK(%rsi), %rdx
    shr $2, %ecx
    add %gs:TRIAL_TICKS(%rcx), %rdx
    mov %rdx, %gs:TRIAL_TICKS(%rcx)
    incl %gs:TRIAL_COUNT(%rcx)
    cmp %gs:LIGHT_TRIAL_TICKS, %rdx
    jg .Ljudge_\event\@
    cmpl $TRIAL_CALLS, %gs:TRIAL_COUNT(%rcx)
    jae .Ljudge_\event\@
.Ljudged_\event\@:

    .subsection 1
.Ljudge_\event\@:
    push %rax
    shl $2, %ecx
    CALL_C runtime_judge_trial, %rcx, %rcx
    pop %rax
    jmp .Ljudged_\event\@
    .subsection 0
.endm

.macro SAMPLE_CALL_AND_START
    SAMPLE_CALL
    START_LENGTH
.endm

/* A sampled call also stands for those that were skipped, unless it took very long, as one that
 * lost its CPU does. */
.macro END_WEIGHTED_LENGTH event
    mov %rax, %rdx
    sub %gs:FRAME_CLOCK(%rsi), %rdx
    cmp %gs:LIGHT_LONG_GAP, %rdx
    mov $0, %edx
    jg .Lweigh\@
    cmpl $PHASE_SAMPLING, %gs:LIGHT_PHASE
    sete %dl
.Lweigh\@:
    and %gs:NODE_PACE(%rcx), %edx
    imul $SKIPPED_PER_SAMPLED, %edx, %edx
    inc %edx
    mov %edx, %gs:LIGHT_WEIGHT
    END_LENGTH \event, %gs:LIGHT_WEIGHT
    mov %gs:FRAME_RECORD(%rsi), %ecx
    ADD_TO_TRIAL \event
.endm

#define LIGHT_HOOKS before=BEFORE_LIGHT, on_exit=END_SKIPPED, on_gap=SAMPLE_GAP

    TIMED_PROBES runtime_light, on_entry=SAMPLE_CALL, on_end=ADD_TO_TRIAL, LIGHT_HOOKS
    TIMED_PROBES runtime_light_latency, on_entry=SAMPLE_CALL_AND_START, \
        on_end=END_WEIGHTED_LENGTH, LIGHT_HOOKS

    .section .note.GNU-stack, "", @progbits
