/* The heap probes' sampling, their reading of unwind tables, and profkit's end of their log. */
#include "../support/heap_log_check.h"
#include "image/frame_index.h"
#include "unit.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <math.h>

TEST(budgets_are_exponential)
{
    enum { DRAWS = 200000 };
    const uint64_t intervals[] = {2, 100, 512 << 10, UINT64_C(1) << 40};
    for (size_t i = 0; i < COUNT_OF(intervals); i++) {
        const uint64_t every = intervals[i], sizes[] = {every / 64 + 1, every, 4 * every};
        for (size_t j = 0; j < COUNT_OF(sizes); j++) {
            uint64_t random = i + j;
            double hits = 0;
            for (int draw = 0; draw < DRAWS; draw++)
                hits += heap_draw_budget(every, &random) <= sizes[j];
            const double chance = -expm1(-(double)sizes[j] / (double)every);
            assert_true(fabs(hits - DRAWS * chance) < 4 * sqrt(DRAWS * chance * (1 - chance)));
        }
    }
}

TEST(rules_in_the_c_library_are_those_of_libdw)
{
    static struct heap_tables tables = {.head.module_count = 1};
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_NEXT, "getpwnam"), &library));
    struct image *image;
    assert_no_error(image_open(library.dli_fname, &image));
    const struct image_info *const info = image_info(image);
    const struct frame_index index = image_frame_index(image);
    const uint64_t bias = (uintptr_t)library.dli_fbase;
    tables.modules[0] = (struct heap_module){1,
                                             bias + index.base,
                                             bias + index.address,
                                             index.count,
                                             {bias + info->text_start, info->text_size}};
    Dwarf_CFI *const table = dwarf_getcfi_elf(image_elf(image));
    int plain = 0;
    for (uint64_t seed = 0; seed < 5000;) {
        const uint64_t address = info->text_start + random_below(&seed, info->text_size);
        const union heap_rule rule = runtime_heap_find_rule(&tables, bias + address + 1);
        if (rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP)
            continue;
        AUTO_FREE Dwarf_Frame *frame = NULL;
        Dwarf_Op space[3], *steps;
        size_t count;
        assert_int_equal(dwarf_cfi_addrframe(table, address, &frame), 0);
        assert_int_equal(dwarf_frame_cfa(frame, &steps, &count), 0);
        assert_int_equal(steps->number, rule.kind == RULE_FROM_SP ? REGISTER_SP : REGISTER_FP);
        assert_int_equal(steps->number2, rule.words * 8);
        assert_int_equal(dwarf_frame_register(frame, REGISTER_FP, space, &steps, &count), 0);
        assert_int_equal(count == 2 ? -steps[1].number : 0, rule.saved_fp * 8);
        plain++;
    }
    assert_true(plain > 4000);
    dwarf_cfi_end(table);
    image_release(image);
}

TEST(a_damaged_unwind_table_causes_no_fault)
{
    /* One index entry, a common record at 64, and a function's at 88. */
    static const uint32_t table[32] = {
        0,  88, [16] = 20, 0,       0x00527a01, 0x01107801, 0x08070c1b, 0x0190,
        36, 28, 0,         0x10000, 0x100e4100, 0x0d430286, 0x0a4406,   0x0b41};
    uint8_t *const page =
        mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + 4096, 4096, PROT_NONE);
    uint8_t *const bytes = page + 4096 - sizeof table;
    for (uint64_t seed = 0; seed < 20000;) {
        memcpy(bytes, table, sizeof table);
        for (int i = 0; i < 3; i++)
            bytes[random_below(&seed, sizeof table)] = (uint8_t)random_next(&seed);
        heap_rules_check(bytes, 64);
    }
    munmap(page, 8192);
}

static uint64_t label(enum heap_record_kind kind, unsigned count, unsigned tid, bool is_whole)
{
    return (union heap_label){{(uint16_t)(count + HEAP_RECORD_HEAD_WORDS), kind & 0x7f, is_whole,
                               (uint8_t)tid, HEAP_LABEL_MARK}}
        .bits;
}

static void append_free(struct heap_log *log, uint64_t address, bool is_whole)
{
    checked_log_append(log, label(HEAP_RECORD_FREED, 1, 1, is_whole));
    checked_log_append(log, 0);
    checked_log_append(log, address);
}

TEST(a_record_is_awaited_only_while_its_thread_claims_it)
{
    struct log_reader reader = checked_log_open();
    struct heap_log *const log = reader.log;
    struct log_record record;
    append_free(log, 1, false);
    log->head += 3; /* of a thread that died before it wrote anything */
    append_free(log, 2, true);
    log->claim_count = 6;
    log->claims[5].positions[0] = 1;
    assert_false(log_reader_next(&reader, log->head, &record));
    log->claims[5].positions[0] = 0;
    assert_true(log_reader_next(&reader, log->head, &record));
    assert_int_equal(record.words[0], 2);
    assert_false(reader.is_damaged);
    checked_log_close(&reader);
}

TEST(records_survive_many_rounds_through_warm_and_cold_parts)
{
    struct log_reader reader = checked_log_open();
    struct log_record record;
    uint64_t written = 0, read = 0, seed = 0;
    while (reader.position < 3 * (uint64_t)CHECKED_LOG_WORDS) {
        for (uint64_t burst = random_below(&seed, CHECKED_LOG_WORDS / 4); burst; burst--)
            append_free(reader.log, written++, true);
        while (log_reader_next(&reader, reader.log->head, &record))
            if (record.words[0] != read++)
                fail();
    }
    assert_int_equal(read, written);
    assert_false(reader.is_damaged);
    checked_log_close(&reader);
}

#define RECORD(kind, tid, count, ...) label(HEAP_RECORD_##kind, count, tid, true), 0, ##__VA_ARGS__

TEST(a_realloc_frees_before_another_thread_gets_the_address)
{
    const union heap_stack_shape shape = {{1, 0, true, true}};
    const uint64_t words[] = {RECORD(STACK, 1, 5, 7, shape.bits, 0, 0, 9),
                              RECORD(RELEASING, 1, 2, 16, 0),
                              RECORD(KEPT, 1, 0),
                              RECORD(ALLOCATED, 2, 3, 32, 5, 7),
                              RECORD(RELEASING, 1, 2, 16, 0),
                              RECORD(ALLOCATED, 2, 3, 16, 5, 7),
                              RECORD(RELEASED, 1, 0),
                              RECORD(ALLOCATED, 1, 3, 48, 5, 7)};
    struct heap_tally tally = {0};
    assert_true(heap_log_check((const uint8_t *)words, sizeof words, &tally));
    assert_string_equal(tally.events, "afaa");

    for (uint64_t seed = 0; seed < 5000;) {
        uint8_t bytes[sizeof words];
        memcpy(bytes, words, sizeof words);
        for (int i = 0; i < 4; i++)
            bytes[random_below(&seed, sizeof bytes)] = (uint8_t)random_next(&seed);
        assert_true(heap_log_check(bytes, sizeof bytes, &(struct heap_tally){0}));
    }
}

RUN_TESTS(cmocka_unit_test(budgets_are_exponential),
          cmocka_unit_test(rules_in_the_c_library_are_those_of_libdw),
          cmocka_unit_test(a_damaged_unwind_table_causes_no_fault),
          cmocka_unit_test(a_record_is_awaited_only_while_its_thread_claims_it),
          cmocka_unit_test(records_survive_many_rounds_through_warm_and_cold_parts),
          cmocka_unit_test(a_realloc_frees_before_another_thread_gets_the_address))
