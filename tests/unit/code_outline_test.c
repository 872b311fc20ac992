/* Where the caller is, at labelled places in pieces of code like those that HotSpot makes. */
#include "runtimes/hotspot/frames.h"
#include "unit.h"

__asm__(".pushsection .rodata\n"
        /* It takes its return address off the stack, to put arguments above it. */
        "adapter:          pop %rax\n"
        "adapter_popped:   mov %rsp, %r13\n"
        "                  sub $32, %rsp\n"
        "                  mov %rax, (%rsp)\n"
        "adapter_stored:   jmp *%rcx\n"
        /* It aligns the stack, and leaves by another way. */
        "aligning:         push %rbp\n"
        "                  mov %rsp, %rbp\n"
        "                  and $-64, %rsp\n"
        "aligning_inside:  leave\n"
        "aligning_left:    ret\n"
        /* A call that never returns lies before code that is reached without a frame. */
        "trapping:         sub $24, %rsp\n"
        "                  jz 1f\n"
        "                  add $24, %rsp\n"
        "                  ja trapping_poll\n"
        "                  ret\n"
        "1:                nop\n"
        "trapping_call:    call adapter\n"
        "trapping_poll:    nop\n"
        "                  hlt\n"
        /* It copies its return address to a register, which the callee may overwrite. */
        "peeking:          mov (%rsp), %rdx\n"
        "                  push %rax\n"
        "peeking_call:     call adapter\n"
        "code_end:\n"
        ".popsection");

extern const uint8_t adapter[], adapter_popped[], adapter_stored[], aligning[], aligning_inside[],
    aligning_left[], trapping[], trapping_call[], trapping_poll[], peeking[], peeking_call[],
    code_end[];

#define OUTLINE CLEANUP(code_outline_deinit) struct code_outline

static uint32_t offset_of(const uint8_t *label)
{
    return (uint32_t)((uintptr_t)label - (uintptr_t)adapter);
}

static struct code_outline outline_of(const uint8_t *bytes, uint32_t size, uint32_t entry)
{
    struct code_outline outline = {0};
    code_outline_build(&(struct outline_request){bytes, size, 0x1000,
                                                 &(struct outline_span){entry, HOTSPOT_JUST_CALLED},
                                                 1, hotspot_sized_frame(800)},
                       &outline);
    return outline;
}

static void assert_place(struct value_place found, unsigned base, bool is_loaded, int offset)
{
    assert_int_equal(found.base, base);
    assert_int_equal(found.is_loaded, is_loaded);
    assert_int_equal(found.offset, offset);
}

static struct caller_places places_at(const uint8_t *entry, const uint8_t *label)
{
    OUTLINE outline = outline_of(adapter, offset_of(code_end), offset_of(entry));
    return *code_outline_places(&outline, offset_of(label));
}

TEST(a_return_address_is_followed_through_a_register)
{
    assert_place(places_at(adapter, adapter_popped).pc, REGISTER_RAX, false, 0);
    assert_place(places_at(adapter, adapter_popped).sp, REGISTER_SP, false, 0);
    assert_place(places_at(adapter, adapter_stored).pc, REGISTER_SP, true, 0);
    assert_place(places_at(adapter, adapter_stored).sp, REGISTER_SP, false, 32);
    assert_place(places_at(peeking, peeking_call).pc, REGISTER_SP, true, 8);
}

TEST(an_aligned_frame_rests_on_its_frame_pointer)
{
    assert_place(places_at(aligning, aligning_inside).pc, REGISTER_FP, true, 8);
    assert_true(places_at(aligning, aligning_inside).has_frame_pointer);
    assert_place(places_at(aligning, aligning_left).pc, REGISTER_SP, true, 0);
    assert_place(places_at(aligning, aligning_left).fp, REGISTER_FP, false, 0);
    assert_false(places_at(aligning, aligning_left).has_frame_pointer);
}

TEST(a_branch_is_believed_before_the_return_of_a_call)
{
    assert_place(places_at(trapping, trapping_call).pc, REGISTER_SP, true, 24);
    assert_place(places_at(trapping, trapping_poll).pc, REGISTER_SP, true, 0);
    assert_place(places_at(trapping, peeking).sp, REGISTER_SP, false, 800);
    OUTLINE outline = outline_of(adapter, offset_of(code_end), offset_of(trapping));
    const struct code_transfer *const call =
        &outline.transfers.items[code_outline_next_transfer(&outline, offset_of(trapping_call))];
    assert_true(call->kind == TRANSFER_CALL && call->target == 0);
}

TEST(any_bytes_give_transfers_that_rise_and_do_not_overlap)
{
    for (uint64_t seed = 0; seed < 100000;) {
        uint8_t bytes[500];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)random_next(&seed);
        OUTLINE outline = outline_of(bytes, sizeof bytes, 0);
        uint32_t end = 0;
        vector_for_each (transfer, &outline.transfers) {
            assert_in_range(transfer->start, end, sizeof bytes - transfer->length);
            end = transfer->start + transfer->length;
        }
    }
}

RUN_TESTS(cmocka_unit_test(a_return_address_is_followed_through_a_register),
          cmocka_unit_test(an_aligned_frame_rests_on_its_frame_pointer),
          cmocka_unit_test(a_branch_is_believed_before_the_return_of_a_call),
          cmocka_unit_test(any_bytes_give_transfers_that_rise_and_do_not_overlap))
