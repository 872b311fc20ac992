/* aarch64's own code, against what the assembler and the CPU make of the same instructions. */
#include "arch/arch.h"
#include "base/memory.h"
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CODE(name, text) \
    __attribute__((visibility("hidden"))) extern const uint8_t name[], name##_end[]; \
    __asm__(".pushsection .rodata\n.arch armv8.5-a+lse+pauth\n.balign 4\n" #name ":\n" text \
            "\n" #name "_end:\n.popsection")
#define PLACE(name, index) \
    ((struct code_position){name, (size_t)(name##_end - (name)), (index) * sizeof(uint32_t)})

enum { IN_REGISTER = 1 };

static void assert_layout(const struct frame_layout *layout, unsigned base, int32_t offset,
                          int64_t return_slot)
{
    int64_t slot = 0;
    assert_int_equal(layout->cfa_register, base);
    assert_int_equal(layout->cfa_offset, offset);
    assert_int_equal(frame_return_slot(layout, &slot) ? slot : IN_REGISTER, return_slot);
}

CODE(signing, "paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp; mov x12, #0x2000\n"
              "movk x12, #1, lsl 16; sub sp, sp, x12; blr x0; add sp, sp, #0x12, lsl 12\n"
              "ldp x29, x30, [sp], #32; retaa");

TEST(a_frame_is_followed_through_its_prologue_and_epilogue)
{
    enum { LOCALS = 0x12000 };
    static const int32_t sizes[] = {0, 0, 32, 32, 32, 32, 32, 32, 32, 0};
    struct frame_layout layout;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_true(frame_layout_from_entry(PLACE(signing, i), false, &layout));
        assert_int_equal(layout.cfa_register, i > 2 && i < 9 ? REGISTER_FP : REGISTER_SP);
        assert_int_equal(layout.cfa_offset, sizes[i]);
    }
    assert_true(frame_layout_from_entry(PLACE(signing, 1), false, &layout));
    assert_layout(&layout, REGISTER_SP, 0, IN_REGISTER);
    assert_true(frame_layout_from_return(PLACE(signing, 7), true, &layout));
    assert_layout(&layout, REGISTER_SP, LOCALS + 32, -24);
    assert_true(frame_layout_from_return(PLACE(signing, 9), false, &layout));
    assert_layout(&layout, REGISTER_SP, 0, IN_REGISTER);
}

CODE(growing, "stp x29, x30, [sp, #-48]!; mov x29, sp; sub sp, sp, x1; blr x0; mov sp, x29\n"
              "ldp x29, x30, [sp], #48; ret");

TEST(a_frame_of_unknown_size_rests_on_the_frame_pointer)
{
    struct frame_layout layout;
    assert_true(frame_layout_from_entry(PLACE(growing, 4), false, &layout));
    assert_layout(&layout, REGISTER_FP, 48, -40);
    assert_true(frame_layout_from_return(PLACE(growing, 4), true, &layout));
    assert_layout(&layout, REGISTER_FP, 48, -40);
}

CODE(runs_off, "blr x0; add x0, x0, #1; ret");

TEST(a_call_that_never_returns_does_not_borrow_the_next_function)
{
    assert_false(frame_layout_from_return(PLACE(runs_off, 1), true, &(struct frame_layout){0}));
}

TEST(no_bytes_upset_the_analysis)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        uint32_t words[32];
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            memcpy(&words[i], signing + random_below(&seed, 10) * sizeof *words, sizeof *words);
            const uint64_t noise = random_next(&seed);
            words[i] ^= (uint32_t)(noise & noise >> 32 & random_next(&seed));
        }
        const size_t size = random_below(&seed, sizeof words + 1);
        const struct code_position code = {(const uint8_t *)words, size,
                                           random_below(&seed, size + 1)};
        struct frame_layout layout;
        if (frame_layout_from_entry(code, false, &layout) ||
            frame_layout_from_return(code, false, &layout))
            assert_in_range(layout.cfa_register, 0, GENERAL_REGISTER_COUNT - 1);
        struct disassembly text;
        assert_int_equal(disassemble(code.bytes, size, 0, &text), size < 4 ? 0 : 4);
    }
}

TEST(a_signature_is_taken_off)
{
    const uint64_t plain = (uintptr_t)getpid;
    register uint64_t address __asm__("x30") = plain;
    __asm__("hint #25" : "+r"(address)); /* paciasp */
    assert_int_equal(return_address_plain(address), plain);
}

#define LISTED \
    "casal w1, w2, [x3]\nldaddb w0, w1, [sp]\nswpl x5, xzr, [x2]\npaciasp\nbti c\n" \
    "ldr x1, [x2, #8]\nldr w1, [x0], #-0x4\nmov w0, #0x7f7fffff\nmov x1, #0x10000\n" \
    "mov x0, #0x7fffffffffff\n"
CODE(listed, LISTED);

TEST(instructions_read_as_they_were_written)
{
    char text[sizeof LISTED + INSTRUCTION_TEXT_SIZE] = "";
    for (const uint8_t *at = listed; at != listed_end;) {
        struct disassembly one;
        at += disassemble(at, (size_t)(listed_end - at), 0, &one);
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s\n", one.text);
    }
    assert_string_equal(text, LISTED);
}

CODE(needs_x17, "svc #0; cbz x0, 1f; ret; 1: add x0, x0, x17; ret");
CODE(spares_x17, "svc #0; cbz x0, 1f; ret; 1: blr x1; add x0, x0, x17; ret");

static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct code_position *const code = context;
    memset(buffer, 0, size);
    memcpy((uint8_t *)buffer + (code->at - address), code->bytes, code->size);
    return size;
}

TEST(the_stub_is_not_used_where_its_register_is)
{
    struct code_position needs = PLACE(needs_x17, 1024), spares = PLACE(spares_x17, 1024);
    assert_false(transfer_stub_can_return(needs.at + SYSCALL_SIZE, read_code, &needs));
    assert_true(transfer_stub_can_return(spares.at + SYSCALL_SIZE, read_code, &spares));
}

/* Enters the stub as a stopped thread would, for the rest of a write of which 7 bytes are done. */
static void run_stub(int fd, uint64_t out[4])
{
    const size_t size = (size_t)(transfer_stub_end - transfer_stub_start);
    char *const stub =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(stub, transfer_stub_start, size);
    __builtin___clear_cache(stub, stub + size);
    static _Alignas(16) struct transfer_frame frame = {7, {0, 11, 22, 33, 44}, 88};
    __asm__ volatile("adr x0, 1f; mov x1, sp; stp x0, x1, [%[frame], %[pc]]; mov sp, %[frame]\n"
                     "mov x0, %[fd]; mov x1, %[stub]; mov x2, #5; mov x8, %[write]; br %[stub]\n"
                     "1: stp x0, x1, [%[out]]; stp x4, x8, [%[out], #16]"
                     :
                     : [frame] "r"(&frame), [pc] "i"(offsetof(struct transfer_frame, pc)),
                       [fd] "r"((long)fd), [stub] "r"(stub), [write] "i"(SYS_write), [out] "r"(out)
                     : "x0", "x1", "x2", "x3", "x4", "x8", "x17", "memory");
    munmap(stub, size);
}

TEST(the_stub_adds_up_and_restores_the_arguments)
{
    int ends[2];
    uint64_t seen[4] = {0};
    assert_int_equal(pipe(ends), 0);
    run_stub(ends[1], seen);
    assert_memory_equal(seen, ((uint64_t[]){12, 11, 44, 88}), sizeof seen);
    run_stub(-1, seen);
    assert_memory_equal(seen, ((uint64_t[]){7, 11, 44, 88}), sizeof seen);
}

RUN_TESTS(cmocka_unit_test(a_frame_is_followed_through_its_prologue_and_epilogue),
          cmocka_unit_test(a_frame_of_unknown_size_rests_on_the_frame_pointer),
          cmocka_unit_test(a_call_that_never_returns_does_not_borrow_the_next_function),
          cmocka_unit_test(no_bytes_upset_the_analysis), cmocka_unit_test(a_signature_is_taken_off),
          cmocka_unit_test(instructions_read_as_they_were_written),
          cmocka_unit_test(the_stub_is_not_used_where_its_register_is),
          cmocka_unit_test(the_stub_adds_up_and_restores_the_arguments))
