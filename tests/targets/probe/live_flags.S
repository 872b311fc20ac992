/* Functions whose result depends on their caller's flags. Each is listed in `readers`. */
    .section .data.rel.ro, "aw"
    .globl readers
readers:

/* The `xor` would make the flags dead, if the instructions before it were not seen to read them. */
.macro READER name, instructions:vararg
    .section .data.rel.ro, "aw"
    .quad \name
    .text
    .balign 16
    .type \name, @function
\name:
    mov $0x1234, %eax
    mov $0, %ecx
    .irp instruction, \instructions
    \instruction
    .endr
    xor %edx, %edx
    ret
    .size \name, . - \name
.endm

    READER by_adc, "adc $0, %eax"
    READER by_sbb, "sbb %eax, %eax"
    READER by_set, "seto %al"
    READER by_cmov, "cmovp %ecx, %eax"
    READER by_fcmov, fld1, fldz, "fcmovb %st(1), %st", "fistpl -8(%rsp)", "fstp %st", "mov -8(%rsp), %eax"
    READER by_lahf, lahf
    READER by_pushf, pushf, "pop %rax", "and $0x8d5, %eax"
    READER by_rcl, "rcl $1, %eax"
    READER by_rcr, "rcr $3, %eax"
    READER by_cmc, cmc, "setc %al"
    READER by_branch, "js 1f", "mov $1, %eax", "1:"
    READER after_inc, "inc %eax", "setc %al"
    READER after_empty_shift, "shl %cl, %eax", "setz %al"
    READER after_rotation, "rol $1, %eax", "setz %al"
    READER after_bit_test, "bt $1, %eax", "setz %al"
    READER after_empty_comparison, "repe cmpsb", "setc %al"
    READER after_vector_logic, "xorps %xmm0, %xmm0", "cmpeqsd %xmm0, %xmm0", "setz %al"
    READER after_jump, "jmp 1f", "xor %eax, %eax", "1: setz %al"
    READER in_callee, "call by_set"
    READER after_callee, "call leaves_flags", "setz %al"

    .type leaves_flags, @function
leaves_flags:
    mov $1, %edx
    ret
    .size leaves_flags, . - leaves_flags

/* Calls rsi with the flags rdi. */
    .globl call_with_flags
    .type call_with_flags, @function
call_with_flags:
    push %rdi
    popf
    jmp *%rsi
    .size call_with_flags, . - call_with_flags

    .section .data.rel.ro, "aw"
    .quad 0

    .section .note.GNU-stack, "", @progbits
