/* A switch whose index is checked whole against a loose limit, and then as a byte against the
 * table's. The program's status is 7 plus its number of arguments, if that is under 2. */
    .text
    .globl main
    .type main, @function
main:
    lea -1(%rdi), %esi
    mov $1, %eax
    cmp $9, %esi
    ja 3f
    cmp $1, %sil
    ja 3f
    lea table(%rip), %rcx
    movslq (%rcx, %rsi, 4), %rax
    add %rcx, %rax
    jmp *%rax
1:  mov $7, %eax
    ret
2:  mov $8, %eax
    ret
3:  mov $9, %eax
    ret
    .size main, . - main

    .section .rodata
table:
    .long 1b - table, 2b - table
    .fill 8, 4, 0

    .section .note.GNU-stack, "", @progbits
