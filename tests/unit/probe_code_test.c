/* The decoder, the runtime, and the plans for a real library. */
#include "arch/x86_64/decoder.h"
#include "probe/plan/patch.h"
#include "probe/plan/sites.h"
#include "probe/runtime/runtime.h"
#include "probe/survey/survey.h"
#include "unit.h"

#include <dlfcn.h>
#include <stdio.h>

static void assert_same(const struct instruction *a, const struct instruction *b)
{
    assert_true(a->target == b->target && a->immediate == b->immediate && a->flow == b->flow &&
                a->role == b->role && a->length == b->length &&
                a->displacement_offset == b->displacement_offset && a->is_movable == b->is_movable);
}

static void assert_as_zydis_says(const uint8_t *bytes, size_t size, uint64_t address,
                                 const struct instruction *instruction)
{
    ZydisDecodedInstruction info;
    assert_true(decoder_decode_head(bytes, size, &info));
    const uint64_t end = address + info.length;
    if (info.raw.imm[0].is_relative)
        assert_int_equal(instruction->target, end + info.raw.imm[0].value.u);
    else if (info.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        assert_int_equal(instruction->target, end + (uint64_t)info.raw.disp.value);
    else
        assert_true(!instruction->target && instruction->immediate == info.raw.imm[0].value.u);
}

TEST(the_cache_decodes_any_bytes_as_the_decoder_does)
{
    struct instruction_cache cache = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 300000; i++) {
        const uint64_t words[2] = {random_next(&seed), random_next(&seed)};
        const uint8_t *const bytes = (const uint8_t *)words;
        const size_t size = 1 + random_below(&seed, sizeof words);
        struct instruction direct, cached;
        const bool is_valid = instruction_decode(bytes, size, seed, &direct);
        assert_int_equal(instruction_cache_decode(&cache, bytes, size, seed, &cached), is_valid);
        if (is_valid) {
            assert_same(&direct, &cached);
            assert_as_zydis_says(bytes, size, seed, &direct);
        }
    }
    instruction_cache_deinit(&cache);
}

TEST(the_runtime_refers_to_nothing_outside_itself_and_uses_only_general_registers)
{
    const size_t size = runtime_offset(runtime_end);
    struct instruction instruction;
    struct decoded decoded;
    for (size_t at = 0; at < size; at += instruction.length) {
        assert_true(instruction_decode(runtime_start + at, size - at, at, &instruction));
        assert_true(instruction.target < size && instruction.flow != FLOW_CALL_COMPUTED);
        assert_true(decoder_decode(runtime_start + at, size - at, &decoded));
        for (size_t i = 0; i < decoded.info.operand_count; i++) {
            const ZydisDecodedOperand *const operand = &decoded.operands[i];
            assert_false(operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                         operand->reg.value >= ZYDIS_REGISTER_ST0 &&
                         operand->reg.value <= ZYDIS_REGISTER_ZMM31);
            assert_false(operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                         operand->mem.segment == ZYDIS_REGISTER_FS);
        }
    }
}

/* Follows a write as a thread would, and checks that it leads to its stub. */
static void check_write(const struct code_map *map, const struct patch *patch, uint64_t bias,
                        const struct patch_write *write)
{
    struct instruction jump;
    assert_true(instruction_decode(write->after, write->size, write->address, &jump));
    assert_int_equal(jump.length, write->size);
    if (write->step != STEP_HOPS)
        assert_int_equal(jump.target, patch->stubs.address + write->stub);
    for (uint64_t i = write->step != STEP_SLOTS; i < write->size; i++) {
        const unsigned marks = code_map_marks(map, write->address - bias + i);
        assert_false(marks & MARK_ENTERED);
        if (marks & MARK_REACHED)
            assert_int_not_equal(diversion_find(&patch->diversions, write->address + i), 0);
    }
}

/* Whatever a stub jumps to or reads is in the stubs or in the image. */
static void check_stubs(const struct patch *patch, uint64_t start, uint64_t end)
{
    const struct stub_writer *const stubs = &patch->stubs;
    struct instruction instruction;
    for (size_t at = runtime_offset(runtime_end); at < stubs->bytes.count;
         at += instruction.length) {
        assert_true(instruction_decode(stubs->bytes.items + at, stubs->bytes.count - at,
                                       stubs->address + at, &instruction));
        assert_true(!instruction.target ||
                    instruction.target - stubs->address < stubs->bytes.count ||
                    (instruction.target >= start && instruction.target <= end));
        assert_int_not_equal(instruction.flow, FLOW_SYSTEM_CALL);
    }
}

TEST(the_patch_for_libc_is_sound_wherever_it_is_placed)
{
    Dl_info library;
    struct image *image = NULL;
    assert_true(dladdr(stdout, &library));
    assert_no_error(image_open(library.dli_fname, &image));
    struct code_map *const map = code_map_create(image);
    struct plan plan;
    struct patch built, placed;
    plan_init(&plan, map);
    vector_for_each (range, &map->ranges)
        if (range->kind == RANGE_FUNCTION)
            sites_add_function(&plan, range, 0, true);
    plan_finish(&plan);
    patch_build(&plan, &runtime_timing, &built);
    assert_true(built.writes.count > 5000);
    const uint64_t bias = 0x7f0000000000;
    const int64_t distances[] = {-0x400000, 0x70000000, -0x90000000L};
    for (size_t i = 0; i < COUNT_OF(distances); i++) {
        patch_place(&built, bias, bias + (uint64_t)distances[i], &placed);
        assert_int_equal(placed.stubs.is_out_of_reach, distances[i] < INT32_MIN);
        if (!placed.stubs.is_out_of_reach) {
            vector_for_each (write, &placed.writes)
                check_write(map, &placed, bias, write);
            check_stubs(&placed, bias, bias + image_info(image)->end);
        }
        patch_deinit(&placed);
    }
    patch_deinit(&built);
    plan_deinit(&plan);
    code_map_destroy(map);
    image_release(image);
}

TEST(the_detour_fits_its_room)
{
    struct stub_writer writer = {0};
    stub_write_detour(&writer, 0);
    assert_true(writer.bytes.count <= DETOUR_SIZE);
    vector_deinit(&writer.bytes);
}

RUN_TESTS(
    cmocka_unit_test(the_cache_decodes_any_bytes_as_the_decoder_does),
    cmocka_unit_test(the_runtime_refers_to_nothing_outside_itself_and_uses_only_general_registers),
    cmocka_unit_test(the_patch_for_libc_is_sound_wherever_it_is_placed),
    cmocka_unit_test(the_detour_fits_its_room))
