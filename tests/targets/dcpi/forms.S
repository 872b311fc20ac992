/* Instructions that AT&T syntax writes in a way of their own, and that the C library lacks. */
    .text
    .globl forms
    .type forms, @function
forms:
    .irp name, add, mul, sub, subr, div, divr
    f\name %st(2), %st
    f\name %st, %st(2)
    f\name %st(0), %st
    f\name\()p %st, %st(1)
    f\name\()s (%rax)
    f\name\()l (%rax)
    fi\name\()s (%rax)
    fi\name\()l (%rax)
    .endr
    .irp name, fldt, fstpt, fildll, fisttpll, fbld, fcomps, fldcw, fstcw, fnstsw, fstenv, frstor
    \name 8(%rsp)
    .endr
    fcom %st(1); fucomip %st(1), %st; fcmovnbe %st(3), %st; fxch; ffreep %st(0); fstsw %ax; finit

    .irp size, b, w, l, q
    rep movs\size; repz cmps\size; repnz scas\size; lods\size; rep stos\size
    shl\size (%rax); sar\size %cl, (%rax); add\size $-1, (%rax); idiv\size (%rax)
    .endr
    rep insb; outsl; in (%dx), %al; out %eax, $0x80; xlat
    cbtw; cwtl; cltq; cwtd; cltd; cqto; pushf; popfw; iretq; lretq; leavew; enter $16, $1
    movsbw %al, %bx; movzwq (%rax), %rbx; movabs 0x1122334455, %al; movabs $-0x1122334455, %rcx
    push $-1; pushw (%rax); push (%rax); imul $-3, %ax, %bx; ret $8; repz ret; xchg %ax, %ax
    mov %fs:-8, %rax; mov %gs:(%eax), %ebx; lea -16(,%rax,8), %rbx; crc32w (%rax), %ebx
    notrack jmp *%rax; bnd jmp *8(%rax); ljmp *(%rax); addr32 call forms; lock cmpxchg16b (%rax)
1:  jne,pt 1b; jrcxz 1b; jecxz 1b; loopne 1b; xbegin 1b; xacquire lock incl (%rax); monitor; mwait

    cmpltsd %xmm1, %xmm2; cmpps $9, %xmm1, %xmm2; vcmpnge_uqps %ymm1, %ymm2, %ymm3
    pclmulhqlqdq %xmm1, %xmm2; vpcmpnleuw %zmm1, %zmm2, %k1{%k2}; vpcmpb $3, %zmm1, %zmm2, %k1
    blendvps %xmm0, %xmm1, %xmm2; sha256rnds2 %xmm0, %xmm1, %xmm2; pcmpestriq $1, %xmm1, %xmm2
    cvtsi2sdq (%rax), %xmm0; vcvtpd2psy (%rax), %xmm0; vcvtpd2ps (%rax), %ymm0
    vfpclasspsz $1, (%rax), %k1; vaddps 64(%rax){1to16}, %zmm1, %zmm2{%k1}{z}
    vaddpd {rz-sae}, %zmm1, %zmm2, %zmm3; vcmpps $32, {sae}, %zmm1, %zmm2, %k1
    vcvtsi2sd %rax, {rn-sae}, %xmm1, %xmm2; vcvttsd2si {sae}, %xmm1, %rax
    vgatherdps %ymm1, (%rax,%ymm2,4), %ymm3; vpscatterqq %zmm1, 8(,%zmm2,8){%k1}
    .size forms, . - forms
