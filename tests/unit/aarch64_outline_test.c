/* Where the caller is, in pieces of code like those that HotSpot makes on aarch64. */
#include "runtimes/hotspot/frames.h"
#include "unit.h"

#define CODE(name, text) \
    __attribute__((visibility("hidden"))) extern const uint8_t name[], name##_end[]; \
    __asm__(".pushsection .rodata\n.balign 4\n" #name ":\n" text "\n" #name "_end:\n.popsection")
#define PLACES(name, index) places_at(name, name##_end, index)

/* Before the instruction of that index. Code to which nothing leads has a frame of 800 bytes. */
static struct caller_places places_at(const uint8_t *start, const uint8_t *end, uint32_t index)
{
    CLEANUP(code_outline_deinit) struct code_outline outline = {0};
    const uint32_t size = (uint32_t)((uintptr_t)end - (uintptr_t)start);
    code_outline_build(&(struct outline_request){start, size, 0x1000,
                                                 &(struct outline_span){0, HOTSPOT_JUST_CALLED}, 1,
                                                 hotspot_sized_frame(800)},
                       &outline);
    return *code_outline_places(&outline, index * INSTRUCTION_ALIGNMENT);
}

static void assert_place(struct value_place found, unsigned base, bool is_loaded, int offset)
{
    assert_int_equal(found.base, base);
    assert_int_equal(found.is_loaded, is_loaded);
    assert_int_equal(found.offset, offset);
}

CODE(compiled, "sub sp, sp, #48; stp x29, x30, [sp, #32]; bl .+0x1000; ldp x29, x30, [sp, #32]\n"
               "add sp, sp, #48; ret");

TEST(the_return_address_moves_between_its_register_and_the_frame)
{
    assert_place(PLACES(compiled, 1).pc, REGISTER_RETURN, false, 0);
    assert_place(PLACES(compiled, 1).sp, REGISTER_SP, false, 48);
    assert_place(PLACES(compiled, 2).pc, REGISTER_SP, true, 40);
    assert_place(PLACES(compiled, 5).pc, REGISTER_RETURN, false, 0);
    assert_place(PLACES(compiled, 5).sp, REGISTER_SP, false, 0);
}

CODE(forgetting, "bl .+0x1000; nop");

TEST(a_call_loses_a_return_address_that_was_not_saved)
{
    assert_int_equal(PLACES(forgetting, 1).pc.base, PLACE_UNKNOWN);
}

CODE(aligning, "stp x29, x30, [sp, #-16]!; mov x29, sp; sub x8, sp, x1; and sp, x8, #-16; nop");

TEST(the_frame_pointer_stands_in_for_a_computed_stack_pointer)
{
    assert_true(PLACES(aligning, 4).has_frame_pointer);
    assert_place(PLACES(aligning, 4).sp, REGISTER_FP, false, 16);
    assert_place(PLACES(aligning, 4).pc, REGISTER_FP, true, 8);
}

CODE(polling, "sub sp, sp, #32; stp x29, x30, [sp, #16]; cbz x1, 1f; ldp x29, x30, [sp, #16]\n"
              "add sp, sp, #32; 0: b.hi 2f; ret; 1: bl .+0x1000; 2: adr x8, 0b; str x8, [x28, #8]");

TEST(the_poll_at_a_return_has_no_frame_though_it_follows_a_call)
{
    assert_place(PLACES(polling, 9).sp, REGISTER_SP, false, 0);
    assert_place(PLACES(polling, 9).pc, REGISTER_RETURN, false, 0);
}

RUN_TESTS(cmocka_unit_test(the_return_address_moves_between_its_register_and_the_frame),
          cmocka_unit_test(a_call_loses_a_return_address_that_was_not_saved),
          cmocka_unit_test(the_frame_pointer_stands_in_for_a_computed_stack_pointer),
          cmocka_unit_test(the_poll_at_a_return_has_no_frame_though_it_follows_a_call))
