/* A caller that keeps every register, the flags and its red zone across calls that change none. */
#define REGISTERS rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
#define ARITHMETIC_FLAGS 0x8d5

    .text
    .globl changes_nothing, uses_red_zone, count_changes
    .type changes_nothing, @function
    .type uses_red_zone, @function
    .type count_changes, @function

changes_nothing:
    lea (%rax), %rax
    xchg %rcx, %rcx
    xchg %rdx, %rdx
    ret
    .size changes_nothing, . - changes_nothing

/* Returns rdi, which waits at the red zone's far end during a tail call. */
uses_red_zone:
    mov %rdi, -128(%rsp)
    jmp reads_red_zone
    .size uses_red_zone, . - uses_red_zone

    .type reads_red_zone, @function
reads_red_zone:
    mov -128(%rsp), %rax
    ret
    .size reads_red_zone, . - reads_red_zone

/* Sets the flags to rdi. Returns how many registers differ after the call. */
count_changes:
    .irp register, rbx, rbp, r12, r13, r14, r15, rdi, rdi
    push %\register
    .endr
    andq $ARITHMETIC_FLAGS, (%rsp)
    .set value, 0x1122334455667700
    .irp register, REGISTERS
    .set value, value + 1
    movabs $value, %\register
    .endr
    popf
    call changes_nothing@PLT
    .irp register, REGISTERS
    push %\register
    .endr
    pushf
    pop %rdx
    xor 15 * 8(%rsp), %rdx
    xor %eax, %eax
    test $ARITHMETIC_FLAGS, %edx
    setnz %al
    .rept 15
    movabs $value, %rdx
    pop %rcx
    cmp %rdx, %rcx
    setne %cl
    add %cl, %al
    .set value, value - 1
    .endr
    .irp register, rdi, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret
    .size count_changes, . - count_changes

    .section .note.GNU-stack, "", @progbits
