/* What a real V8 cannot be made to do at a chosen moment. */
#include "../support/fake_v8.h"
#include "unit.h"

#include <stdio.h>

#define WHOLE "middle:6 outer:2 middle:6 outer:2 "

static struct fake_v8 fake;

static const char *sample_from(uint64_t address, uint64_t time_ns, bool is_still)
{
    static char text[8 * RUNTIME_LONGEST_NAME];
    fake_sample(&fake, address, time_ns, is_still);
    size_t size = 0;
    *text = '\0';
    vector_for_each (frame, &fake.edits.frames)
        size += (size_t)snprintf(
            text + size, sizeof text - size, "%s:%u ",
            frame->function ? runtime_function(&fake.host, frame->function)->name : "?",
            frame->line);
    return text;
}

static const char *sample_at(uint64_t time_ns)
{
    return sample_from(fake.optimized + 10, time_ns, false);
}

/* As when the whole script is freed, and one of the same shape lands on it. */
static void replace_functions(void)
{
    fake_put(&fake, fake.script, V8_SCRIPT_ID, fake_integer(71));
    fake_put(&fake, fake.optimized_data, 56, fake_integer(8));
    fake_put(&fake, fake.outer.scope, 48, fake_string(&fake, "later"));
}

TEST(frames_of_each_tier)
{
    fake_init(&fake);
    assert_string_equal(sample_at(clock_now_ns()), WHOLE);
    const struct runtime_function *const function =
        runtime_function(&fake.host, fake.edits.frames.items[0].function);
    assert_string_equal(function->file, "/a b.js");
    assert_int_equal(function->start_line, 4);
    fake_deinit(&fake);
}

TEST(calls_in_code_without_positions)
{
    fake_init(&fake);
    fake_put(&fake, fake.optimized_positions, V8_ARRAY_LENGTH, 0);
    assert_string_equal(sample_from(fake.optimized + 19, clock_now_ns(), true), WHOLE);
    assert_string_equal(sample_at(clock_now_ns()), "outer:0 middle:6 outer:2 ");
    fake_deinit(&fake);
}

TEST(calls_that_cannot_be_placed_are_told_of)
{
    fake_init(&fake);
    fake_put(&fake, fake.optimized_positions, V8_ARRAY_LENGTH, 0);
    sample_at(clock_now_ns());
    v8_bodies_deinit(&fake.reader->bodies);
    fake.reader->bodies.heap.layout.has_known_translations = false;
    for (int i = 0; i < 50; i++)
        assert_string_equal(sample_from(fake.optimized + 19, clock_now_ns(), true),
                            "outer:0 middle:6 outer:2 ");
    assert_int_equal(fake.host.notices.count, 1);
    assert_non_null(strstr(fake.host.notices.items[0], "missing from its stacks"));
    fake_deinit(&fake);
}

TEST(a_closure_that_has_moved_is_needed_only_at_first)
{
    fake_init(&fake);
    fake_put(&fake, fake.outer.closure, 32, fake.middle.shared);
    assert_string_equal(sample_at(clock_now_ns()), "?:0 middle:6 ");
    fake_put(&fake, fake.outer.closure, 32, fake.outer.shared);
    assert_string_equal(sample_at(clock_now_ns()), WHOLE);
    fake_put(&fake, fake.outer.closure, 32, 0);
    assert_string_equal(sample_at(clock_now_ns()), WHOLE);
    fake_deinit(&fake);
}

TEST(a_function_that_takes_anothers_place_does_not_get_its_samples)
{
    fake_init(&fake);
    sample_at(clock_now_ns());
    const uint64_t before = clock_now_ns();
    replace_functions();
    assert_string_equal(sample_at(before), "?:0 ?:0 ?:0 ");
    assert_string_equal(sample_at(clock_now_ns()), "middle:6 later:2 middle:6 later:2 ");
    fake_deinit(&fake);
}

TEST(the_last_samples_of_a_process_that_has_ended_keep_their_names)
{
    fake_init(&fake);
    const uint64_t first = clock_now_ns();
    sample_at(first);
    uint64_t checked_ns = 0;
    vector_for_each (body, &fake.reader->bodies.known)
        checked_ns = (*body)->checked_ns = first;
    memset(fake.memory, 0, sizeof fake.memory);
    assert_string_equal(sample_at(checked_ns + 1), WHOLE);
    assert_string_equal(sample_at(checked_ns + 10 * NS_PER_SECOND), "?:0 ?:0 ?:0 ");
    fake_deinit(&fake);
}

TEST(an_unknown_version_is_left_alone)
{
    fake_init(&fake);
    fake.memory[0] = 99;
    assert_string_equal(sample_at(clock_now_ns()), "");
    assert_int_equal(fake.host.notices.count, 1);
    fake_deinit(&fake);
}

TEST(a_sample_in_the_loader_decides_nothing)
{
    fake_init(&fake);
    fake.memory[0] ^= 99;
    v8_runtime.describe(fake.reader, &(struct runtime_sample){.time_ns = 1}, &fake.edits);
    fake.memory[0] ^= 99;
    assert_string_equal(sample_at(clock_now_ns()), WHOLE);
    fake_deinit(&fake);
}

TEST(a_string_that_holds_itself_has_no_text)
{
    fake_init(&fake);
    const uint64_t name = fake_object(&fake, FAKE_CONS_STRING, fake_integer(9), 0, 0);
    fake_put(&fake, name, 16, name);
    fake_put(&fake, fake.middle.scope, 48, name);
    assert_string_equal(sample_from(fake.optimized, clock_now_ns(), true),
                        "?:0 outer:2 ?:0 outer:2 ");
    fake_deinit(&fake);
}

/* A word gets another's value, which is often a valid pointer, or a random one. */
TEST(a_damaged_heap_gives_bounded_stacks)
{
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round << 16;
        fake_init(&fake);
        if (round & 1)
            fake_put(&fake, fake.optimized_positions, V8_ARRAY_LENGTH, 0);
        for (int i = 0; i < 12; i++) {
            uint64_t word = random_next(&seed);
            if (word & 1)
                memcpy(&word, fake.memory + random_below(&seed, fake.used / 8) * 8, sizeof word);
            fake_put(&fake, FAKE_BASE + 1, 256 + random_below(&seed, fake.used / 8) * 8, word);
            fake_sample(&fake, fake.optimized + random_below(&seed, 64), clock_now_ns(), i & 1);
            assert_in_range(fake.edits.frames.count, 0, 2 * FAKE_FRAMES);
            vector_for_each (frame, &fake.edits.frames)
                assert_in_range(frame->function, 0, fake.host.functions.count);
        }
        fake_deinit(&fake);
    }
}

RUN_TESTS(cmocka_unit_test(calls_in_code_without_positions), cmocka_unit_test(frames_of_each_tier),
          cmocka_unit_test(calls_that_cannot_be_placed_are_told_of),
          cmocka_unit_test(a_closure_that_has_moved_is_needed_only_at_first),
          cmocka_unit_test(a_function_that_takes_anothers_place_does_not_get_its_samples),
          cmocka_unit_test(the_last_samples_of_a_process_that_has_ended_keep_their_names),
          cmocka_unit_test(an_unknown_version_is_left_alone),
          cmocka_unit_test(a_sample_in_the_loader_decides_nothing),
          cmocka_unit_test(a_string_that_holds_itself_has_no_text),
          cmocka_unit_test(a_damaged_heap_gives_bounded_stacks))
