/* `main` calls into the middle of the first instruction of `overlaid`, and exits with 7. */
    .text
    .type overlaid, @function
overlaid:
    .byte 0x48, 0xb9 /* a movabs, whose operand is the next eight bytes */
1:  mov $7, %eax
    ret
    nop
    nop
    ret
    .size overlaid, . - overlaid

    .globl main
    .type main, @function
main:
    push %rax
    call 1b
    pop %rcx
    ret
    .size main, . - main

    .section .note.GNU-stack, "", @progbits
