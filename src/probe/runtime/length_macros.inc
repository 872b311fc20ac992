/* The hooks of TIMED_PROBES that keep the lengths of calls. */
#pragma once

#include "probe/runtime/lengths.h"
#include "probe/runtime/timed_probes.inc"

.macro START_LENGTH
    mov %gs:STATE_LAST, %rax
    mov %rax, %gs:FRAME_START(%rsi)
.endm

/* An `on_end`. The short way is for a call that has returned, is no new extreme, and whose bucket
 * exists. The bucket is raised one call late: a store whose address waits for the clock holds up
 * every later load where the processor may not guess past it. */
.macro END_LENGTH event, weight=$1
    push %rax
    push %rbx
    .ifnc \event, enter
    mov %gs:STATE_OWED_BUCKET, %ebx
    mov %gs:STATE_OWED_CALLS, %edx
    movl $0, %gs:STATE_OWED_CALLS
    add %rdx, %gs:(%rbx)
    lea 1(%rdi), %rax
    cmp %rax, %gs:FRAME_HEIGHT(%rsi)
    jne .Lleft\@
    mov %gs:NODE_LENGTHS(%rcx), %ebx
    cmp $BLOCK_SPARE, %ebx
    jb .Llong_way\@
    xor %edx, %edx
    mov %gs:STATE_ARRIVED, %rax
    sub %gs:FRAME_START(%rsi), %rax
    sub %gs:STATE_LEAVE_COST, %rax
    cmovl %rdx, %rax
    cmp %gs:LENGTHS_THRESHOLD(%rbx), %rax
    jae .Llong_way\@
    cmp %gs:LENGTHS_MIN(%rbx), %rax
    jb .Llong_way\@
    mov %rax, %rdx
    or $LENGTH_STEPS, %rdx
    bsr %rdx, %rcx
    sub $LENGTH_STEP_BITS, %ecx
    mov %rax, %rdx
    shr %cl, %rdx
    cmp $LENGTH_STEPS, %edx
    sbb $-1, %ecx
    mov %gs:LENGTHS_ROWS(%rbx, %rcx, 4), %ecx
    sub $BLOCK_SPARE, %ecx
    cmp $SPARE_SIZE - LENGTH_ROW_SIZE, %ecx
    ja .Llong_way\@
    and $LENGTH_STEPS - 1, %edx
    lea BLOCK_SPARE(%rcx, %rdx, 8), %ecx
    mov %ecx, %gs:STATE_OWED_BUCKET
    mov \weight, %edx
    mov %edx, %gs:STATE_OWED_CALLS
    imul %rdx, %rax
    add %rax, %gs:LENGTHS_SUM(%rbx)

    .subsection 1
.Llong_way\@:
    mov \weight, %ebx
    jmp .Ladd\@
.Lleft\@:
    .endif
    xor %ebx, %ebx
.Ladd\@:
    mov %rsi, %rax
    CALL_C runtime_add_length, %rax, %rbx
    .ifnc \event, enter
    jmp .Ladded\@
    .subsection 0
    .endif
.Ladded\@:
    pop %rbx
    pop %rax
.endm
