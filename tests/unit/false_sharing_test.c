#include "unit.h"

#include "base/clock.h"
#include "collect/dprof/false_sharing.h"

enum { LINE = 0x1000, WINDOW_MS = 20, RUN_MS = 1000, MODIFY = ACCESS_READ | ACCESS_WRITE };

static void touch(struct sharing_watch *watch, uint64_t ms, uint32_t thread, uint64_t address,
                  uint8_t direction)
{
    watch->window_ns = WINDOW_MS * NS_PER_MS;
    const struct data_sample sample = {
        .thread = thread, .access = {address, 8, direction}, .count = 1};
    sharing_watch_add(watch, &sample, ms * NS_PER_MS + thread);
}

static void add_up(void *total, const struct data_sample *use, int64_t interleavings)
{
    assert_true(interleavings > 0);
    *(int64_t *)total += use->count;
}

static int64_t suspected_samples(struct sharing_watch *watch)
{
    int64_t total = 0;
    sharing_watch_finish(watch, add_up, &total);
    return total;
}

static int64_t side_by_side(uint64_t distance, uint8_t first, uint8_t second)
{
    struct sharing_watch watch = {0};
    for (uint64_t ms = 0; ms < RUN_MS; ms++) {
        touch(&watch, ms, 1, LINE, first);
        touch(&watch, ms, 2, LINE + distance, second);
    }
    return suspected_samples(&watch);
}

TEST(it_takes_other_bytes_of_one_line_and_a_write)
{
    assert_int_equal(side_by_side(8, MODIFY, MODIFY), 2 * RUN_MS);
    assert_int_equal(side_by_side(60, ACCESS_READ, ACCESS_WRITE), 2 * RUN_MS);
    assert_int_equal(side_by_side(8, ACCESS_READ, ACCESS_READ), 0);
    assert_int_equal(side_by_side(4, MODIFY, MODIFY), 0);
    assert_int_equal(side_by_side(64, MODIFY, MODIFY), 0);
}

TEST(a_lock_and_its_data_are_truly_shared)
{
    struct sharing_watch watch = {0};
    uint64_t seed = 0;
    for (uint64_t ms = 0; ms < RUN_MS; ms++)
        touch(&watch, ms, ms % 2, LINE + 8 * random_below(&seed, 3), MODIFY);
    assert_int_equal(suspected_samples(&watch), 0);
}

TEST(phases_are_not_the_same_time)
{
    struct sharing_watch watch = {0};
    for (uint64_t ms = 0; ms < RUN_MS; ms++) {
        const uint32_t thread = ms / (WINDOW_MS + 1) % 2;
        touch(&watch, ms, thread, LINE + 8 * thread, MODIFY);
    }
    assert_int_equal(suspected_samples(&watch), 0);
}

TEST(a_suspect_outlives_a_flood_of_other_lines)
{
    struct sharing_watch watch = {0};
    for (uint64_t ms = 0; ms < 10; ms++)
        touch(&watch, ms, ms % 2, LINE + 8 * (ms % 2), MODIFY);
    for (uint64_t ms = 10; ms < 200000; ms++) {
        touch(&watch, ms, 3, LINE + 64 * ms, MODIFY);
        assert_true(watch.lines.count <= 4096);
    }
    assert_int_equal(suspected_samples(&watch), 10);
}

RUN_TESTS(cmocka_unit_test(it_takes_other_bytes_of_one_line_and_a_write),
          cmocka_unit_test(a_lock_and_its_data_are_truly_shared),
          cmocka_unit_test(phases_are_not_the_same_time),
          cmocka_unit_test(a_suspect_outlives_a_flood_of_other_lines))
