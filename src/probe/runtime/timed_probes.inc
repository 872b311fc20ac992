/* The probes that time calls. TIMED_PROBES makes one set of them, with hooks for what it adds.
 *
 * At each event, the time since the one before goes to the innermost open call. Calls end by stack
 * height, never by name: an event ends every call made at its height or deeper, so a missed exit
 * is made good by the next event. Heights count down from the top of the thread's own stack, and
 * wrap, which puts any other stack (a signal's, a coroutine's) deeper than all of it. */
#pragma once

#include "probe/runtime/probe_macros.inc"

/* A probe that much deeper than a later one was left by a longjmp out of a signal handler. */
#define ABANDONED_WITHIN 0x10000

/* In: rsi the top frame. Out: rax the thread's clock, rdx its step, ecx the frame's context.
 * The step may be negative, as the counter can move in jumps as long as a probe. The context's time
 * takes it all the same, so that the jumps even out. The clock must never go back, or a caller's
 * time could be less than its callee's. */
.macro CHARGE cost, name
    rdtsc
    shl $32, %rdx
    or %rax, %rdx
    mov %rdx, %rax
    sub %gs:STATE_LAST, %rax
EXPORT \name\()_first_change
    mov %rdx, %gs:STATE_LAST
    mov %rdx, %gs:STATE_ARRIVED
    mov %gs:FRAME_CONTEXT(%rsi), %ecx
    cmp %gs:STATE_GAP_LIMIT, %rax
    ja .L\name\()_long_gap
.L\name\()_charged:
    sub %gs:\cost, %rax
    mov %rax, %rdx
    mov $0, %eax
    cmovge %rdx, %rax
    add %rdx, %gs:NODE_SELF(%rcx)
    add %gs:STATE_CLOCK, %rax
    mov %rax, %gs:STATE_CLOCK
.endm

/* The part of that CHARGE which is out of the way. */
.macro LONG_GAP name
.L\name\()_long_gap:
    CALL_C runtime_weigh_gap, %rax, %rcx
    jmp .L\name\()_charged
.endm

/* Ends the top frame, and all others deeper than rdi. In: rsi the top frame, rax the clock. */
.macro END_CALLS on_end, event
.Lend\@:
    mov %gs:FRAME_RECORD(%rsi), %ecx
    decl %gs:NODE_DEPTH(%rcx)
    jnz .Lended\@
    mov %rax, %rdx
    sub %gs:FRAME_CLOCK(%rsi), %rdx
    add %rdx, %gs:NODE_INCLUSIVE(%rcx)
    mov %gs:STATE_OFF, %rdx
    sub %gs:FRAME_OFF(%rsi), %rdx
    add %rdx, %gs:NODE_INCLUSIVE_OFF(%rcx)
.Lended\@:
    \on_end \event
    sub $FRAME_SIZE, %esi
    cmp %rdi, %gs:FRAME_HEIGHT(%rsi)
    ja .Lend\@
    mov %esi, %gs:STATE_TOP
.endm

/* Goes on at `resume` if the probe that seems to be running never will again. */
.macro UNLESS_INTERRUPTING resume
    mov %rsp, %rax
    sub %gs:STATE_BUSY, %rax
    cmp $ABANDONED_WITHIN, %rax
    jb \resume
.endm

.macro ENTRY_PROBE name, on_entry, on_end, on_untimed, before, on_gap
    .balign 64
EXPORT \name\()_enter
    \before \name, enter
    .ifndef \name\()_enter_without_flags
EXPORT \name\()_enter_without_flags
    .endif
    SAVE
    cmpq $0, %gs:STATE_BUSY
    jne .L\name\()_enter_while_busy
EXPORT \name\()_entry_begun
    mov %rsp, %gs:STATE_BUSY
    mov %gs:STATE_TOP, %esi
    CHARGE STATE_ENTER_COST, \name\()_entry
    \on_gap enter
    mov %gs:STATE_STACK_TOP, %rdi
    sub %rsp, %rdi
    cmp %rdi, %gs:FRAME_HEIGHT(%rsi)
    ja .L\name\()_end_abandoned_calls
.L\name\()_push:
    cmp $(FRAME_LIMIT - 1) * FRAME_SIZE, %esi
    jae .L\name\()_too_deep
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
    je .L\name\()_recursion
.L\name\()_look_up:
    imul $CONTEXT_HASH_PARENT, %ecx, %eax
    add %edi, %eax
    imul $CONTEXT_HASH_MIX, %eax, %eax
    shr $32 - BUCKET_BITS, %eax
    mov %gs:BLOCK_BUCKETS(, %rax, 4), %eax
.L\name\()_compare:
    cmp %edi, %gs:NODE_RECORD(%rax)
    jne .L\name\()_next_in_bucket
    cmp %ecx, %gs:NODE_PARENT(%rax)
    jne .L\name\()_next_in_bucket
.L\name\()_found:
    mov %eax, %gs:FRAME_CONTEXT(%rsi)
    incq %gs:NODE_CALLS(%rax)
    incl %gs:NODE_DEPTH(%rdi)
    mov %esi, %gs:STATE_TOP
    decl %gs:STATE_UNTIL_GAUGE
    js .L\name\()_gauge
.L\name\()_gauged:
    \on_entry
.L\name\()_entered:
    movq $0, %gs:STATE_BUSY
    RESTORE_AND_RETURN

    /* Direct recursion has one context for all its depths, apart from that of the first call. */
.L\name\()_recursion:
    mov %gs:NODE_PARENT(%rcx), %eax
    cmp %edi, %gs:NODE_RECORD(%rax)
    jne .L\name\()_look_up
    mov %ecx, %eax
    jmp .L\name\()_found

.L\name\()_next_in_bucket:
    mov %eax, %edx
    mov %gs:NODE_NEXT(%rax), %eax
    cmp %edx, %eax
    jb .L\name\()_compare
    mov %edi, %eax
    cmp $BLOCK_RECORDS, %ecx
    jae .L\name\()_found
    cmpl $CONTEXT_LIMIT, %gs:STATE_CONTEXT_COUNT
    jae .L\name\()_found
    cmpl $CONTEXT_DEPTH_LIMIT, %gs:NODE_DEPTH(%rcx)
    jae .L\name\()_found
    CALL_C runtime_add_context, %rdi, %rcx
    mov %eax, %eax
    jmp .L\name\()_found

.L\name\()_end_abandoned_calls:
    CALL_C runtime_set_aside, %rdi, %rsi
    mov %gs:STATE_CLOCK, %rax
    END_CALLS \on_end, enter
    mov %gs:FRAME_CONTEXT(%rsi), %ecx
    jmp .L\name\()_push

    LONG_GAP \name\()_entry

.L\name\()_gauge:
    CALL_C runtime_follow_speed, %rdi, %rsi
    jmp .L\name\()_gauged

.L\name\()_too_deep:
    mov ARGUMENT, %edi
    incq %gs:NODE_UNTIMED(%rdi)
    \on_untimed
    jmp .L\name\()_entered

    /* A signal handler has interrupted a probe, whose half-made changes must stay as they are. */
.L\name\()_enter_while_busy:
    UNLESS_INTERRUPTING \name\()_entry_begun
    mov ARGUMENT, %edi
    incq %gs:NODE_UNTIMED(%rdi)
    \on_untimed
    RESTORE_AND_RETURN
.endm

/* `event` is leave or recover. */
.macro EXIT_PROBE name, event, on_end, before=NO_HOOK, on_exit=NO_HOOK, on_gap=NO_HOOK
    .balign 64
EXPORT \name
    \before \name, \event
    SAVE
    cmpq $0, %gs:STATE_BUSY
    jne .L\name\()_while_busy
.L\name\()_begun:
    mov %rsp, %gs:STATE_BUSY
    mov %gs:STATE_TOP, %esi
    mov %gs:STATE_STACK_TOP, %rdi
    sub %rsp, %rdi
    \on_exit
    .ifc \event, leave
    lea 1(%rdi), %rax
    cmp %rax, %gs:FRAME_HEIGHT(%rsi)
    jne .L\name\()_not_innermost
    .else
    cmp %rdi, %gs:FRAME_HEIGHT(%rsi)
    jbe .L\name\()_left
    .endif
.L\name\()_end_calls:
    CHARGE STATE_LEAVE_COST, \name
    \on_gap \event
    END_CALLS \on_end, \event
.L\name\()_left:
    movq $0, %gs:STATE_BUSY
    RESTORE_AND_RETURN

    .ifc \event, leave
.L\name\()_not_innermost:
    ja 1f
    cmpl $0, %gs:STATE_ASIDE_COUNT
    je .L\name\()_left
1:  CALL_C runtime_find_call, %rdi, %rsi
    mov %gs:STATE_TOP, %esi
    cmp %rdi, %gs:FRAME_HEIGHT(%rsi)
    ja .L\name\()_end_calls
    jmp .L\name\()_left
    .endif

    LONG_GAP \name

.L\name\()_while_busy:
    UNLESS_INTERRUPTING .L\name\()_begun
    RESTORE_AND_RETURN
.endm

.macro NO_HOOK arguments:vararg
.endm

/* Makes the routines of a struct runtime_routines called `name`. Each hook is a macro, which runs
 * with the stack as SAVE left it, and with the ticks of the event in STATE_LAST.
 *
 * on_entry     A call has its frame esi and its record edi. It may change what SAVE has saved.
 * on_end EVENT The call with the frame esi and the record ecx ends. EVENT is the probe: enter,
 *              leave or recover. If the frame's height is above rdi + 1, or EVENT is enter, the
 *              call has not returned but was left. It may change rcx and rdx.
 * on_untimed   A call with the record edi is only counted, as it is too deep or its signal has
 *              interrupted a probe. It may change what SAVE has saved.
 * on_exit      An exit at the height rdi begins; no clock has been read. It may change rax and rdx.
 * on_gap EVENT CHARGE has run. It may change rdx, and must leave the rest as CHARGE would.
 *
 * `before NAME, EVENT` is different: it comes before SAVE, and may return from the probe. */
.macro TIMED_PROBES name, on_entry=NO_HOOK, on_end=NO_HOOK, on_untimed=NO_HOOK, \
                    on_exit=NO_HOOK, on_gap=NO_HOOK, before=NO_HOOK, leave_by_jump=0, count=0
    .section profkit_runtime, "ax", @progbits
    ENTRY_PROBE \name, \on_entry, \on_end, \on_untimed, \before, \on_gap
    EXIT_PROBE \name\()_leave, leave, \on_end, \before, \on_exit, \on_gap
    EXIT_PROBE \name\()_recover, recover, \on_end, \before, \on_exit, \on_gap

    .pushsection .text
\name\()_exercise:
    call 1f
    dec %rdi
    jnz \name\()_exercise
    ret
1:  jmp 2f /* as a function goes to its stubs and back */
3:  jmp 4f
2:  lea -8(%rsp), %rsp
    push $BLOCK_RECORDS
    call \name\()_enter_without_flags
    lea 16(%rsp), %rsp
    jmp 3b
4:  lea -16(%rsp), %rsp
    call \name\()_leave
    lea 16(%rsp), %rsp
    ret
    .popsection

    .pushsection .data.rel.ro, "aw"
    .balign 8
EXPORT \name
    .quad \name\()_enter, \name\()_enter_without_flags, \name\()_leave, \name\()_recover
    .quad \name\()_entry_begun, \name\()_entry_first_change
    .quad \leave_by_jump, \count, \name\()_exercise
    .popsection
.endm
