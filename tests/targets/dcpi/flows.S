/* Code that is never run: the tests put samples on its labels. */
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

    .text
FUNCTION(causes)
load:           mov (%rdi), %rax
                add $64, %rdi
after_load:     add %rax, %rdx
                mov (%rdi), %rax
product:        imul %rax, %rax
after_product:  mov (%rdi), %rax
                xor %rdx, %rax
                rol $5, %rax
chain:          add $1, %rax
after_chain:    mov (%rdi), %rbx
own_product:    imul %rcx, %rcx
after_own:      add $3, %rcx
missed_load:    mov (%rdi), %rbx
                imul %rcx, %rcx
use_of_load:    add %rbx, %rsi
division:       div %rcx
                mov %rax, %r8
after_division: mov %rdx, %r9
copy:           rep movsb
                test %rax, %rax
                je join
                mov (%rsi), %rax    /* it runs into the join, but has no samples */
                add $1, %rax
join:           ret
END(causes)

FUNCTION(divide)
dividend:       mov (%rdi), %rax
widen:          cqto
quotient:       idiv %rcx
divisor:        mov (%rdi), %rcx
by_loaded:      div %rcx
                ret
END(divide)

FUNCTION(nest)
                xor %eax, %eax
outer:          xor %ecx, %ecx
in_outer:       jmp test
                .p2align 4
inner:          add $1, %ecx
latch:          add (%rdi), %eax
test:           cmp %ecx, %esi
                jne inner
                dec %edx
outer_end:      jne outer
                test %eax, %eax
                js rare
back:           ret
rare:           neg %eax
in_rare:        jmp back            /* backwards, and no loop */
END(nest)

FUNCTION(interpret)
fetch:          movzbl (%rdi), %eax
dispatch:       jmp *(%rsi,%rax,8)
                .p2align 4
first_case:     inc %rdi
case_end:       jmp fetch
                ret
END(interpret)

#define TOTAL _ZN4shop4CartI64AnItemWhoseNameAloneIsLongEnoughToFillAllTheRoomOfAListingsLinesE5totalEv
FUNCTION(call_template)
                jmp TOTAL
END(call_template)
FUNCTION(TOTAL)
                ret
END(TOTAL)

/* Seeded bytes, as where data lies among the code, with many jumps to anywhere near. */
FUNCTION(noise)
    .set seed, 1
    .rept 6000
    .set seed, (seed * 1103515245 + 12345) & 0x7fffffff
    .if seed >> 8 & 7
    .byte seed >> 16 & 0xff
    .else
    .byte 0x75
    .endif
    .endr
END(noise)
