/* The reader of Python's frames, on a process made by hand. Real ones are in tests/e2e. */
#include "unit.h"

#include "../support/fake_python.h"
#include "runtimes/python/line_table.h"
#include "target/locks.h"

#include <linux/futex.h>

#define for_each_fake(fake) for (struct fake_python *fake = NULL; next_fake(&fake);) /* NOLINT */

static bool next_fake(struct fake_python **fake)
{
    static size_t index;
    index = *fake ? index + 1 : 0;
    if (*fake)
        fake_python_destroy(*fake);
    *fake = index < fake_layout_count() ? fake_python_create(&PYTHON_LAYOUT_TABLES[index].layout)
                                        : NULL;
    return *fake;
}

static void assert_frame(const struct fake_python *fake, size_t index, const char *name,
                         uint32_t line, uint32_t native)
{
    assert_false(fake->edits.has_failed);
    assert_true(index < fake->edits.frames.count);
    const struct runtime_frame frame = fake->edits.frames.items[index];
    assert_string_equal(runtime_function(&fake->host, frame.function)->name, name);
    assert_int_equal(frame.line, line);
    assert_int_equal(frame.native, native);
}

TEST(frames_stand_at_their_calls_and_the_way_in_stays)
{
    static const uint8_t fates[] = {NATIVE_KEPT,   NATIVE_FOLDED, NATIVE_FOLDED, NATIVE_FOLDED,
                                    NATIVE_FOLDED, NATIVE_KEPT,   NATIVE_KEPT};
    for_each_fake(fake)
    {
        fake_python_look(fake);
        assert_frame(fake, 0, "inner", 21, 2);
        assert_frame(fake, 1, "Thread._bootstrap", 11, 4);
        assert_int_equal(fake->edits.frames.count, 2);
        assert_memory_equal(fake->edits.fates.items, fates, sizeof fates);
        assert_string_equal(fake->edits.thread_name, "worker");
    }
}

TEST(a_known_stack_takes_two_reads_and_a_running_thread_none)
{
    for_each_fake(fake)
    {
        for (int i = 0; i < 3; i++)
            fake_python_look(fake);
        assert_int_equal(fake->edits.frames.count, 2);
        assert_in_range(fake->reads, 1, 2);
        fake->sample.is_still = false;
        fake_python_look(fake);
        assert_true(fake->edits.needs_stillness);
        assert_int_equal(fake->reads + fake->edits.frames.count, 0);
    }
}

TEST(another_text_at_the_same_addresses_is_another_function)
{
    for_each_fake(fake)
    {
        fake_python_look(fake);
        fake_set_text(fake, fake->inner_name, "other");
        fake_python_look(fake);
        assert_frame(fake, 0, "other", 21, 2);
    }
}

TEST(a_circle_or_a_false_code_object_fails_quickly)
{
    for (int is_circle = 0; is_circle < 2; is_circle++) {
        for_each_fake(fake)
        {
            fake_set(fake, fake->inner_frame, is_circle ? PY_FRAME_PREVIOUS : PY_FRAME_CODE,
                     is_circle ? fake->inner_frame : fake->inner_name);
            fake_python_look(fake);
            assert_true(fake->edits.has_failed);
            assert_in_range(fake->reader.chain.capacity, 0, 16);
        }
    }
}

TEST(frames_beyond_a_broken_walk_are_still_shown)
{
    for_each_fake(fake)
    {
        fake->sample.frame_count = 4;
        fake->sample.end = UNWIND_NO_RULE;
        fake_python_look(fake);
        assert_frame(fake, 0, "inner", 21, 2);
        assert_frame(fake, 1, "Thread._bootstrap", 11, 4);
    }
}

TEST(only_a_futex_in_the_gil_is_a_wait_for_it)
{
    for_each_fake(fake)
    {
        fake->sample.in_kernel = true;
        registers_from_sleeper(0, 0, (uint64_t[6]){fake->gil - 4, FUTEX_WAIT_PRIVATE},
                               &fake->registers);
        fake_python_look(fake);
        assert_null(fake->edits.wait.name);
        registers_from_sleeper(0, 0, (uint64_t[6]){fake->gil + 72, FUTEX_WAIT_PRIVATE},
                               &fake->registers);
        fake_python_look(fake);
        assert_frame(fake, 0, "[waiting for the GIL]", 0, 1);
        assert_int_equal(python_reader_gil_holder(&fake->reader, fake->edits.wait.lock), FAKE_TID);
        fake_set(fake, fake->gil, PY_GIL_LOCKED, 0);
        assert_int_equal(python_reader_gil_holder(&fake->reader, fake->gil), OWNER_NONE);
    }
}

/* A word that points elsewhere may cost the frames, but gives no name that no object has. */
TEST(stray_pointers_never_make_up_a_function)
{
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        for_each_fake(fake)
        {
            for (int i = 0; i < 8; i++)
                fake_put(fake, FAKE_BASE + random_below(&seed, (FAKE_RUNTIME - FAKE_BASE) / 8) * 8,
                         FAKE_INTERPRETER + random_below(&seed, FAKE_SIZE), 8);
            fake_python_look(fake);
            if (fake->edits.has_failed)
                continue;
            assert_in_range(fake->edits.frames.count, 1, 2);
            vector_for_each (frame, &fake->edits.frames)
                assert_true(frame->native == 2 || frame->native == 4);
        }
    }
}

static size_t put_step(uint8_t *out, int64_t step)
{
    size_t size = 0;
    uint64_t bits = step < 0 ? (uint64_t)-step << 1 | 1 : (uint64_t)step << 1;
    for (; bits >= 64; bits >>= 6)
        out[size++] = (uint8_t)(0x40 | (bits & 0x3f));
    out[size++] = (uint8_t)bits;
    return size;
}

TEST(lines_survive_every_form_of_entry)
{
    enum { ENTRIES = 300, FIRST_LINE = 1 << 24 };
    uint8_t table[ENTRIES * 8];
    uint32_t lines[ENTRIES * 8], line = FIRST_LINE;
    size_t size = 0, count = 0;
    for (uint64_t i = 0, seed = 1; i < ENTRIES; i++) {
        const uint64_t form = random_below(&seed, 16), length = random_below(&seed, 8);
        table[size++] = (uint8_t)(0x80 | form << 3 | length);
        if (form == 13 || form == 14) {
            const int64_t step = (int64_t)random_below(&seed, 20000) - 10000;
            size += put_step(table + size, step);
            line += (uint32_t)step;
        } else if (form == 11 || form == 12) {
            line += (uint32_t)form - 10;
        }
        for (int columns = form < 10 ? 1 : form < 13 ? 2 : form == 14 ? 3 : 0; columns--;)
            table[size++] = (uint8_t)random_below(&seed, 64);
        for (uint64_t unit = 0; unit <= length; unit++)
            lines[count++] = form == 15 ? 0 : line;
    }
    for (size_t i = 0; i <= count; i++)
        assert_int_equal(python_line_of(12, cursor_over(table, size), FIRST_LINE, i),
                         i < count ? lines[i] : 0);
}

TEST(a_description_replaces_the_table_unless_it_is_shifted)
{
    enum { VERSION = 0x030e01f0 };
    const struct python_layout_table *table = PYTHON_LAYOUT_TABLES;
    while (table->layout.minor != 14)
        table++;
    uint64_t words[256] = {0, VERSION};
    for (size_t field = 0; field < PY_FIELD_COUNT; field++)
        if (table->described_at[field])
            words[table->described_at[field] / 8] = table->layout.at[field];
    words[table->described_at[PY_THREAD_FRAME] / 8] = 1234;
    struct python_layout layout;
    assert_true(python_layout_choose(VERSION, cursor_over(words, sizeof words), &layout));
    assert_int_equal(layout.at[PY_THREAD_FRAME], 1234);
    assert_false(python_layout_choose(VERSION, cursor_over(words, 200), &layout));
    memmove(words + 11, words + 10, sizeof words - 11 * sizeof *words);
    assert_false(python_layout_choose(VERSION, cursor_over(words, sizeof words), &layout));
}

RUN_TESTS(cmocka_unit_test(frames_stand_at_their_calls_and_the_way_in_stays),
          cmocka_unit_test(a_known_stack_takes_two_reads_and_a_running_thread_none),
          cmocka_unit_test(another_text_at_the_same_addresses_is_another_function),
          cmocka_unit_test(a_circle_or_a_false_code_object_fails_quickly),
          cmocka_unit_test(frames_beyond_a_broken_walk_are_still_shown),
          cmocka_unit_test(only_a_futex_in_the_gil_is_a_wait_for_it),
          cmocka_unit_test(stray_pointers_never_make_up_a_function),
          cmocka_unit_test(lines_survive_every_form_of_entry),
          cmocka_unit_test(a_description_replaces_the_table_unless_it_is_shifted))
