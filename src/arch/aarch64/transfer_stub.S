/* Copied into a target to finish a transfer that a stop cut short. It needs no tracer, so the
 * target comes out right even if profkit is killed meanwhile. The stack pointer is at a struct
 * transfer_frame. It leaves the flags alone, and changes x17. */
        .section .rodata
        .balign 4
        .globl  transfer_stub_start, transfer_stub_end
transfer_stub_start:
        svc     #0
        bic     x0, x0, x0, asr #63     /* the bytes already moved count; the error waits */
        ldr     x17, [sp]
        add     x0, x0, x17
        ldp     x1, x17, [sp, #64]
        str     x1, [x17, #-16]!        /* a signal may overwrite the frame once that is left */
        ldp     x1, x2, [sp, #16]
        ldp     x3, x4, [sp, #32]
        ldr     x8, [sp, #48]
        mov     sp, x17
        ldr     x17, [sp], #16
        ret     x17                     /* unlike a jump, this needs no landing pad */
transfer_stub_end:

        .section .note.GNU-stack, "", %progbits
