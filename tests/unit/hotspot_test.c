/* What no real JVM does on demand. tests/e2e/test_java.py checks the rest against real ones. */
#include "../support/fake_jvm_session.h"
#include "base/clock.h"
#include "runtimes/hotspot/encoding.h"
#include "unit.h"

#define MAIN "shop.Cart.main shop/Cart.java:11;"
#define INLINED "shop.Cart.price shop/Cart.java:30;shop.Cart.total shop/Cart.java:21;"

static const unsigned VERSIONS[] = {17, 21, 25};
static const uint64_t STILL = 0, LONG_AGO_NS = 10 * NS_PER_SECOND;

static struct fake_jvm jvm;

static void begin(struct fake_jvm_session *session, unsigned version, const char *left_out)
{
    fake_jvm_build(&jvm, version, left_out);
    fake_jvm_session_begin(session, &jvm);
}

#define SESSION CLEANUP(fake_jvm_session_end) struct fake_jvm_session

static struct registers at(uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct registers registers = {0};
    registers_set(&registers, REGISTER_PC, pc);
    registers_set(&registers, REGISTER_SP, sp);
    if (fp)
        registers_set(&registers, REGISTER_FP, fp);
    return registers;
}

static struct registers in_total(void)
{
    return at(jvm.total_code + FAKE_TOTAL_CALL, jvm.total_sp, 1);
}

static void assert_stack(struct fake_jvm_session *session, struct registers registers,
                         uint64_t age_ns, const char *expected)
{
    AUTO_FREE char *found = fake_jvm_sample(session, &registers, age_ns);
    assert_string_equal(found, expected);
}

TEST(every_instruction_of_a_compiled_method_has_its_caller)
{
    for (size_t i = 0; i < COUNT_OF(VERSIONS); i++) {
        SESSION session;
        begin(&session, VERSIONS[i], NULL);
        const uint64_t code = jvm.total_code;
        assert_stack(&session, in_total(), STILL, INLINED MAIN);
        assert_string_equal(session.edits.thread_name, "café worker with a long name");
        assert_stack(&session, at(code, jvm.main_sp - 8, jvm.main_fp), STILL,
                     "shop.Cart.total shop/Cart.java:20;" MAIN);
        assert_stack(&session, at(code + FAKE_TOTAL_PUSHED, jvm.main_sp - 16, jvm.main_fp), STILL,
                     "shop.Cart.total shop/Cart.java:20;" MAIN);
        assert_stack(&session, at(code + FAKE_TOTAL_POP, jvm.main_sp - 16, 1), STILL,
                     "shop.Cart.total shop/Cart.java:21;" MAIN);
        assert_stack(&session, at(code + FAKE_TOTAL_RETURN, jvm.main_sp - 8, jvm.main_fp), STILL,
                     "shop.Cart.total shop/Cart.java:21;" MAIN);
    }
}

TEST(inferred_lines_get_their_notice_however_many_other_stacks_there_are)
{
    SESSION session;
    begin(&session, 21, NULL);
    for (size_t i = 0; i < 1000; i++)
        assert_stack(&session, at(jvm.main_return, jvm.main_sp, jvm.main_fp), STILL, MAIN);
    assert_int_equal(session.host.notices.count, 0);
    for (size_t i = 0; i < 20; i++)
        assert_stack(&session, in_total(), STILL, INLINED MAIN);
    assert_int_equal(session.host.notices.count, 1);
    assert_non_null(strstr(session.host.notices.items[0], "are inferred"));
}

TEST(a_deoptimised_frame_is_named_by_the_address_that_it_has_kept)
{
    SESSION session;
    begin(&session, 25, NULL);
    fake_jvm_write(&jvm, jvm.total_sp - 8, jvm.total_code + FAKE_TOTAL_DEOPT, 8);
    assert_stack(&session, at(jvm.total_code, jvm.total_sp - 8, 1), STILL,
                 "shop.Cart.total shop/Cart.java:20;" INLINED MAIN);
}

TEST(a_sleeper_gets_its_frame_pointer_from_its_thread)
{
    SESSION session;
    begin(&session, 17, NULL);
    assert_stack(&session, at(jvm.main_return, jvm.main_sp, 0), STILL, MAIN);
    /* What the thread has noted is for another frame, or for another time. */
    assert_stack(&session, at(jvm.main_return, jvm.main_sp - 8, 0), STILL, "");
    assert_stack(&session, at(jvm.main_return, jvm.main_sp, 0), NS_PER_MS, "");
    assert_int_equal(session.sample.end, UNWIND_NO_REGISTER);
}

TEST(a_frame_whose_bytecode_is_not_its_method_s_has_no_name)
{
    SESSION session;
    begin(&session, 21, NULL);
    fake_jvm_write(&jvm, jvm.main_fp - 64, jvm.total_code, 8);
    assert_stack(&session, in_total(), STILL, INLINED);
    assert_int_equal(session.edits.unnamed, 1);
}

TEST(a_class_that_took_the_place_of_another_does_not_name_older_samples)
{
    SESSION session;
    begin(&session, 21, NULL);
    assert_stack(&session, in_total(), STILL, INLINED MAIN);
    fake_jvm_write(&jvm, jvm.class_name + 5, 'D', 1);
    fake_jvm_write(&jvm, jvm.total_blob + jvm.layout.nmethod.id, 2, 4);
    fake_jvm_write(&jvm, jvm.unloaded_classes, 1, 8);
    /* A sample of this moment, as if it had waited in perf's ring until the change. */
    assert_stack(&session, in_total(), 1, "");
    assert_int_equal(session.edits.unnamed, 2);
    assert_stack(&session, in_total(), STILL,
                 "shop.Dart.price shop/Cart.java:30;shop.Dart.total shop/Cart.java:21;"
                 "shop.Dart.main shop/Cart.java:11;");
    assert_stack(&session, in_total(), LONG_AGO_NS, "");
}

/* `total` is first met after a sample, and after `counter` has risen. */
static void assert_late_stack(struct fake_jvm_session *session, uint64_t counter, uint64_t age_ns,
                              const char *expected)
{
    assert_stack(session, at(jvm.main_return, jvm.main_sp, jvm.main_fp), STILL, MAIN);
    fake_jvm_write(&jvm, counter, 1, 4);
    assert_stack(session, in_total(), age_ns, expected);
}

TEST(only_a_collection_that_can_free_code_puts_new_code_in_doubt)
{
    SESSION young;
    begin(&young, 21, NULL);
    assert_late_stack(&young, jvm.collections, LONG_AGO_NS, INLINED MAIN);
    SESSION full;
    begin(&full, 21, NULL);
    assert_late_stack(&full, jvm.full_collections, LONG_AGO_NS, MAIN);
    assert_int_equal(full.edits.unnamed, 1);
}

TEST(without_a_count_of_sweeps_new_code_names_only_fresh_samples)
{
    SESSION session;
    begin(&session, 17, NULL);
    assert_late_stack(&session, jvm.collections, LONG_AGO_NS, MAIN);
    assert_stack(&session, in_total(), 1, INLINED MAIN);
}

TEST(a_method_that_is_still_being_installed_is_not_kept)
{
    SESSION session;
    begin(&session, 21, NULL);
    fake_jvm_write(&jvm, jvm.total_blob + jvm.layout.nmethod.state, 0xff, 1);
    assert_stack(&session, in_total(), STILL, "");
    fake_jvm_write(&jvm, jvm.total_blob + jvm.layout.nmethod.state, 0, 1);
    assert_stack(&session, in_total(), STILL, INLINED MAIN);
}

TEST(the_last_samples_of_a_process_that_has_gone_keep_their_names)
{
    SESSION session;
    begin(&session, 21, NULL);
    fake_jvm_write(&jvm, jvm.total_blob + jvm.layout.nmethod.state, 2, 1); /* so it is checked */
    assert_stack(&session, in_total(), LONG_AGO_NS, INLINED MAIN);
    jvm.has_gone = true;
    assert_stack(&session, in_total(), 1, INLINED MAIN);
}

static void assert_refused(unsigned version, const char *left_out, const char *notice)
{
    SESSION session;
    begin(&session, version, left_out);
    assert_stack(&session, in_total(), STILL, "");
    assert_int_equal(session.host.notices.count, 1);
    assert_non_null(strstr(session.host.notices.items[0], notice));
}

TEST(an_unknown_version_or_a_gap_in_the_tables_gives_a_notice_and_no_names)
{
    assert_refused(11, NULL, "This is Java 11");
    assert_refused(26, NULL, "This is Java 26");
    assert_refused(21, "_scope_decode_offset", "does not describe PcDesc::_scope_decode_offset");
}

TEST(damage_anywhere_gives_a_short_stack)
{
    for (uint64_t seed = 0; seed < 1500;) {
        SESSION session;
        begin(&session, VERSIONS[seed % 3], NULL);
        const uint64_t size = jvm.next_object - FAKE_JVM_START;
        uint64_t random = seed++ << 16;
        for (size_t i = 0; i < 8; i++)
            fake_jvm_write(&jvm, FAKE_JVM_START + random_below(&random, size / 8) * 8,
                           i % 2 ? FAKE_JVM_START + random_below(&random, size)
                                 : random_next(&random) >> random_below(&random, 64),
                           8);
        const struct registers registers = in_total();
        free(fake_jvm_sample(&session, &registers, seed % 2));
        assert_in_range(session.edits.frames.count, 0, 3);
    }
}

static size_t encode_number(uint32_t number, unsigned excluded, uint8_t out[5])
{
    const uint32_t low = 192 - excluded;
    size_t size = 0;
    for (; number >= low && size < 4; number >>= 6) {
        number -= low;
        out[size++] = (uint8_t)(192 + number % 64);
    }
    out[size] = (uint8_t)(excluded + number);
    return size + 1;
}

TEST(numbers_survive_both_encodings_and_fail_when_cut)
{
    for (uint64_t seed = 0; seed < 20000;) {
        const uint32_t number = (uint32_t)random_next(&seed) >> random_below(&seed, 32);
        for (unsigned excluded = 0; excluded < 2; excluded++) {
            uint8_t bytes[5];
            const size_t size = encode_number(number, excluded, bytes);
            struct cursor whole = cursor_over(bytes, size);
            struct cursor cut = cursor_over(bytes, size - 1);
            assert_int_equal(jvm_decode_number(&whole, excluded ? 21 : 17), number);
            jvm_decode_number(&cut, excluded ? 21 : 17);
            assert_true(!whole.failed && !whole.left && cut.failed);
        }
    }
}

TEST(only_the_innermost_loops_are_found)
{
    /* Two branches back to 2, inside a loop from 0; then a loop of its own, and a branch ahead. */
    const uint8_t bytecodes[] = {0,    0,    0, 0xa7, 0xff, 0xff, 0x9a, 0xff, 0xfc, 0xa7,
                                 0xff, 0xf7, 0, 0xa7, 0xff, 0xff, 0xa7, 0,    3};
    struct jvm_loops loops = {0};
    jvm_loops_find(bytecodes, sizeof bytecodes, &loops);
    assert_int_equal(loops.innermost.count, 2);
    assert_memory_equal(loops.innermost.items, ((struct jvm_loop[]){{2, 6}, {12, 13}}),
                        2 * sizeof(struct jvm_loop));
    vector_deinit(&loops.innermost);
}

#define assert_text(bytes, form, size, expected) \
    do { \
        char out[size]; \
        assert_true(jvm_decode_text(cursor_over(bytes, sizeof(bytes) - 1), form, out, size)); \
        assert_string_equal(out, expected); \
    } while (0)

TEST(text_becomes_utf8_and_is_cut_between_characters)
{
    assert_text("a\xed\xa0\xb5\xed\xbb\x91", JVM_MODIFIED_UTF_8, 16, "a𝛑");
    assert_text("a\xc0\x80z", JVM_MODIFIED_UTF_8, 16, "a\xef\xbf\xbdz");
    assert_text("\x35\xd8z\0", JVM_UTF_16, 16, "\xef\xbf\xbdz");
    assert_text("\xe9\xe9", JVM_LATIN_1, 4, "é");
    char out[16];
    assert_false(jvm_decode_text(cursor_over("a\x80", 2), JVM_MODIFIED_UTF_8, out, sizeof out));
    assert_false(jvm_decode_text(cursor_over("a\0", 2), JVM_MODIFIED_UTF_8, out, sizeof out));
}

TEST(hidden_classes_have_the_same_name_in_every_run)
{
    static const char *const NAMES[][2] = {
        {"a/B$$Lambda$14+0x00007f3c4c000a08", "a.B$$Lambda"},
        {"a/B$$Lambda+0x800000028", "a.B$$Lambda"},
        {"java/lang/invoke/LambdaForm$MH+0x0000000801001000", "java.lang.invoke.LambdaForm$MH"},
        {"a/B$1+0x1f", "a.B$1"},
        {"a/B$$Lambda$14", "a.B$$Lambda$14"},
        {"a/B+0xygen", "a.B+0xygen"},
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        AUTO_FREE char *name = string_copy(NAMES[i][0]);
        jvm_spell_class_name(name);
        assert_string_equal(name, NAMES[i][1]);
    }
}

RUN_TESTS(cmocka_unit_test(every_instruction_of_a_compiled_method_has_its_caller),
          cmocka_unit_test(inferred_lines_get_their_notice_however_many_other_stacks_there_are),
          cmocka_unit_test(a_deoptimised_frame_is_named_by_the_address_that_it_has_kept),
          cmocka_unit_test(a_sleeper_gets_its_frame_pointer_from_its_thread),
          cmocka_unit_test(a_frame_whose_bytecode_is_not_its_method_s_has_no_name),
          cmocka_unit_test(a_class_that_took_the_place_of_another_does_not_name_older_samples),
          cmocka_unit_test(only_a_collection_that_can_free_code_puts_new_code_in_doubt),
          cmocka_unit_test(without_a_count_of_sweeps_new_code_names_only_fresh_samples),
          cmocka_unit_test(a_method_that_is_still_being_installed_is_not_kept),
          cmocka_unit_test(the_last_samples_of_a_process_that_has_gone_keep_their_names),
          cmocka_unit_test(an_unknown_version_or_a_gap_in_the_tables_gives_a_notice_and_no_names),
          cmocka_unit_test(damage_anywhere_gives_a_short_stack),
          cmocka_unit_test(numbers_survive_both_encodings_and_fail_when_cut),
          cmocka_unit_test(only_the_innermost_loops_are_found),
          cmocka_unit_test(text_becomes_utf8_and_is_cut_between_characters),
          cmocka_unit_test(hidden_classes_have_the_same_name_in_every_run))
