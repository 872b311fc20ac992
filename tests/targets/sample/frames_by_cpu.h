/* The assembly of frames.c. */
#pragma once

void no_table(void (*callee)(void));

#if defined(__x86_64__)

#define SOME_SAVED_REGISTERS "rbx", "r12", "r13", "r14", "r15"
#define HAS_TRAP_FLAG

__asm__(
    ".text\n.type set_trap_flag,@function\nset_trap_flag: pushf\norl $0x100,(%rsp)\npopf\nret\n"
    ".size set_trap_flag,.-set_trap_flag\n.type clear_trap_flag,@function\nclear_trap_flag: pushf\n"
    "andl $~0x100,(%rsp)\npopf\nret\n.size clear_trap_flag,.-clear_trap_flag");

__asm__(".text\n.type before_entry,@function\nbefore_entry: .cfi_startproc\npush "
        "%rbx\n.cfi_def_cfa_offset 16\n"
        "nop\n.cfi_endproc\n.size before_entry,.-before_entry\n"
        ".type faults_at_entry,@function\nfaults_at_entry: .cfi_startproc\nud2\n.cfi_endproc\n"
        ".size faults_at_entry,.-faults_at_entry");

__asm__(
    ".text\n.type no_table,@function\nno_table: push %rbp\npush %rbx\nsub $40,%rsp\n"
    "xor %ebp,%ebp\ncall *%rdi\nadd $40,%rsp\npop %rbx\npop %rbp\nret\n.size no_table,.-no_table");

#elif defined(__aarch64__)

#define SOME_SAVED_REGISTERS "x19", "x20", "x21", "x22", "x23"

__asm__(".text\n.type before_entry,%function\nbefore_entry: .cfi_startproc\nsub sp, sp, #16\n"
        ".cfi_def_cfa_offset 16\nnop\n.cfi_endproc\n.size before_entry,.-before_entry\n"
        ".type faults_at_entry,%function\nfaults_at_entry: .cfi_startproc\n.inst 0\n.cfi_endproc\n"
        ".size faults_at_entry,.-faults_at_entry");

__asm__(".text\n.type no_table,%function\nno_table: stp x30, x19, [sp, #-16]!\nsub sp, sp, #48\n"
        "str x29, [sp, #8]\nmov x29, #0\nblr x0\nldr x29, [sp, #8]\nadd sp, sp, #48\n"
        "ldp x30, x19, [sp], #16\nret\n.size no_table,.-no_table");

#endif
