#include "unit.h"

#include "collect/dprof/data_tally.h"
#include "place/placement.h"

#include <ctype.h>

enum { PAGE = 4096 };

static struct error *parse(const char *text, struct placement *out)
{
    return placement_parse(text, strlen(text), out);
}

static char *written(const struct placement *placement)
{
    char *text = NULL;
    size_t size = 0;
    FILE *const stream = open_memstream(&text, &size);
    placement_write(placement, stream);
    fclose(stream);
    return text;
}

static char *random_file(uint64_t *seed)
{
    CLEANUP(placement_deinit)
    struct placement placement = {1 + random_below(seed, 8), 1 + random_below(seed, 20)};
    for (uint64_t thread = 0; thread < placement.thread_count; thread += 1 + random_below(seed, 3))
        vector_push(&placement.threads, {thread, random_below(seed, placement.memory_count)});
    for (uint64_t at = 0; random_below(seed, 10);) {
        const uint64_t start = at + random_below(seed, UINT32_MAX);
        at = start + 1 + random_below(seed, UINT32_MAX);
        vector_push(&placement.ranges, {start, at, random_below(seed, placement.memory_count)});
    }
    return written(&placement);
}

static char *retyped(const char *text, uint64_t *seed)
{
    static const char *const LINE_ENDS[] = {"\n", "\r\n", "\r", " \t# remark\n\n"};
    char *result = NULL;
    size_t size = 0;
    FILE *const stream = open_memstream(&result, &size);
    fputs(random_below(seed, 2) ? "\xef\xbb\xbf" : "  ", stream);
    for (const char *at = text; at[1]; at++) {
        if (*at == '\n')
            fputs(LINE_ENDS[random_below(seed, COUNT_OF(LINE_ENDS))], stream);
        else if (*at == ' ')
            fputs(random_below(seed, 2) ? "\t" : "   ", stream);
        else
            fputc(random_below(seed, 2) ? toupper(*at) : *at, stream);
    }
    fclose(stream);
    return result;
}

TEST(a_file_means_the_same_however_it_is_typed)
{
    for (uint64_t seed = 0; seed < 100000;) {
        AUTO_FREE char *plain = random_file(&seed);
        AUTO_FREE char *typed = retyped(plain, &seed);
        CLEANUP(placement_deinit) struct placement placement;
        assert_no_error(parse(typed, &placement));
        AUTO_FREE char *again = written(&placement);
        assert_string_equal(again, plain);
    }
}

TEST(a_damaged_file_is_refused_by_line_or_is_consistent)
{
    for (uint64_t seed = 0; seed < 200000;) {
        AUTO_FREE char *text = random_file(&seed);
        text[random_below(&seed, strlen(text))] = (char)(1 + random_below(&seed, 255));
        CLEANUP(placement_deinit) struct placement placement;
        struct error *const error = parse(text, &placement);
        if (error)
            assert_memory_equal(error->message, "line ", 5);
        for (size_t i = 1; !error && i < placement.ranges.count; i++)
            assert_true(placement.ranges.items[i - 1].end <= placement.ranges.items[i].start);
        error_destroy(error);
    }
}

TEST(threads_are_distributed_in_blocks_unless_named)
{
    static const uint64_t EXPECTED[] = {0, 2, 1, 1, 2, 2};
    CLEANUP(placement_deinit) struct placement placement;
    assert_no_error(
        parse("distribute threads\nrun thread 1 on memory 2\nthreads 6\nmemories 3", &placement));
    uint64_t memory = 0;
    for (uint64_t thread = 0; thread < COUNT_OF(EXPECTED); thread++) {
        assert_true(placement_memory_of(&placement, thread, &memory));
        assert_int_equal(memory, EXPECTED[thread]);
    }
    assert_false(placement_memory_of(&placement, COUNT_OF(EXPECTED), &memory));
}

static void add_samples(struct data_tally *tally, uint32_t thread, uint64_t page, int64_t count)
{
    data_tally_add(tally, &(struct data_sample){.thread = thread,
                                                .thread_name = "",
                                                .found = "",
                                                .access = {page * PAGE, 8, ACCESS_READ},
                                                .object.name = "table",
                                                .count = count,
                                                .samples = count});
}

/* Threads 1 and 2 have a half each, but for one page that thread 1 clearly needs more. */
TEST(stray_samples_do_not_cut_a_range)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct data_tally tally;
    data_tally_init(&tally, profile, PAGE);
    for (uint64_t page = 100; page < 300; page++)
        if (page % 2 == 0 || page % 7 == 0)
            add_samples(&tally, page % 2 ? 0 : (uint32_t)page / 100, page, 1);
    add_samples(&tally, 1, 250, 20);
    data_tally_finish(&tally);

    CLEANUP(placement_deinit) struct placement placement;
    placement_plan(profile, 1, &placement);
    static const uint64_t EXPECTED[][3] = {
        {100, 199, 1}, {200, 249, 2}, {250, 251, 1}, {252, 299, 2}};
    assert_int_equal(placement.ranges.count, COUNT_OF(EXPECTED));
    for (size_t i = 0; i < COUNT_OF(EXPECTED); i++) {
        assert_int_equal(placement.ranges.items[i].start, EXPECTED[i][0] * PAGE);
        assert_int_equal(placement.ranges.items[i].end, EXPECTED[i][1] * PAGE);
        assert_int_equal(placement.ranges.items[i].memory, EXPECTED[i][2]);
    }
}

RUN_TESTS(cmocka_unit_test(stray_samples_do_not_cut_a_range),
          cmocka_unit_test(a_file_means_the_same_however_it_is_typed),
          cmocka_unit_test(a_damaged_file_is_refused_by_line_or_is_consistent),
          cmocka_unit_test(threads_are_distributed_in_blocks_unless_named))
