/* Functions whose layout gives patches trouble. Each takes a long and returns one. */
.macro FUNCTION name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    .balign 16
FUNCTION one_byte /* with padding after it */
    ret
END one_byte

    .balign 16
FUNCTION three_bytes /* these have none between them */
    mov %edi, %eax
    ret
END three_bytes
FUNCTION four_bytes
    lea 1(%rdi), %eax
    ret
END four_bytes
FUNCTION no_room
    ret
END no_room

FUNCTION loops_to_entry /* counts rdi down to 0 */
    dec %rdi
    jg loops_to_entry
    mov %rdi, %rax
    ret
END loops_to_entry

FUNCTION loops_to_third_byte /* 1 + 2 + ... + rdi */
    xor %eax, %eax
1:  add %rdi, %rax
    dec %rdi
    jg 1b
    ret
END loops_to_third_byte

FUNCTION jumps_to_middle /* 2 * rdi + 1, as mempcpy enters memcpy */
    lea (%rdi, %rdi), %rax
    jmp 1f
END jumps_to_middle

FUNCTION has_middle /* rdi + 1 */
    mov %rdi, %rax
1:  inc %rax
    ret
END has_middle

FUNCTION falls_through /* rdi + 3 */
    add $1, %rdi
    nop
END falls_through
    .balign 16
FUNCTION fallen_into /* rdi + 2 */
    lea 2(%rdi), %rax
    ret
END fallen_into

FUNCTION tail_calls_if_odd /* rdi + 1 if odd, else 0 */
    test $1, %dil
    jnz four_bytes
    xor %eax, %eax
    ret
END tail_calls_if_odd

FUNCTION shares_return /* |rdi|, through a ret that is a target and has no padding */
    mov %rdi, %rax
    test %rdi, %rdi
    jns 1f
    neg %rax
1:  ret
END shares_return

FUNCTION pushes_and_calls /* rdi + 2 */
    push %rax
    .cfi_adjust_cfa_offset 8
    call fallen_into
    pop %rcx
    .cfi_adjust_cfa_offset -8
    ret
END pushes_and_calls

FUNCTION loops_to_a_call /* counts rdi down to 0 */
    call one_byte
    dec %rdi
    jg loops_to_a_call
    mov %rdi, %rax
    ret
END loops_to_a_call

FUNCTION calls_itself_last /* the same, by tail calls */
    push %rbx
    dec %rdi
    mov %rdi, %rax
    pop %rbx
    jg calls_itself_last
    ret
END calls_itself_last

FUNCTION starts_with_endbr /* rdi */
    endbr64
    mov %rdi, %rax
    ret
END starts_with_endbr

FUNCTION holds_data /* the sum of eight bytes that look like returns and jumps */
    lea 2f(%rip), %rsi
    xor %eax, %eax
    mov $8, %ecx
1:  movzbl -1(%rsi, %rcx), %edx
    add %rdx, %rax
    loop 1b
    ret
2:  .byte 0x90, 0x90, 0x90, 0x90, 0x90, 0xc3, 0xeb, 0xc3
END holds_data

FUNCTION jumps_by_arithmetic /* 4 - rdi, by skipping that many instructions */
    lea 1f(%rip), %rdx
    xor %eax, %eax
    add %rdi, %rdi
    add %rdi, %rdx
    jmp *%rdx
1:  .rept 4
    inc %eax
    .endr
    ret
END jumps_by_arithmetic

FUNCTION skips_lock /* 1 */
    movq $0, -8(%rsp)
    test $1, %dil
    jz 1f
    lock
1:  incq -8(%rsp)
    mov -8(%rsp), %rax
    ret
END skips_lock

    .section .note.GNU-stack, "", @progbits
