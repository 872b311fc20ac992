/* Copied into a target to finish a transfer that a stop cut short. It needs no tracer, so the
 * target comes out right even if profkit is killed meanwhile. The stack pointer is at a struct
 * transfer_frame. A system call destroys rcx and r11 anyway. */
        .section .rodata
        .globl  transfer_stub_start, transfer_stub_end
transfer_stub_start:
        syscall
        test    %rax, %rax
        jns     1f
        xor     %eax, %eax              /* the bytes already moved count; the error waits */
1:      add     0(%rsp), %rax
        mov     8(%rsp), %rdi
        mov     16(%rsp), %rsi
        mov     24(%rsp), %rdx
        mov     32(%rsp), %r10
        mov     40(%rsp), %r8
        mov     48(%rsp), %rcx
        pushq   56(%rsp)
        popfq
        mov     64(%rsp), %rsp
        notrack jmp *%rcx
transfer_stub_end:

        .section .note.GNU-stack, "", @progbits
