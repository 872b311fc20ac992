#include "image/range_index.h"
#include "unit.h"

TEST(the_highest_value_among_the_ranges_that_hold_an_address_wins)
{
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        enum { SPACE = 200 };
        uint32_t expected[2 * SPACE] = {0};
        struct range_index index = {0};
        for (uint64_t count = random_below(&seed, 60); count--;) {
            const uint64_t start = random_below(&seed, SPACE);
            const uint64_t end = start + random_below(&seed, round % 2 ? 8 : SPACE);
            const uint32_t value = 1 + (uint32_t)random_below(&seed, 1000);
            range_index_add(&index, start, end, value);
            for (uint64_t address = start; address < end; address++)
                expected[address] = MAX(expected[address], value);
        }
        range_index_seal(&index);
        for (uint64_t address = 0; address < COUNT_OF(expected); address++) {
            const struct indexed_range *const found = range_index_find(&index, address);
            assert_int_equal(found ? found->value : 0, expected[address]);
        }
        range_index_deinit(&index);
    }
}

TEST(a_range_that_is_redefined_over_and_over_makes_no_chain)
{
    struct range_index index = {0};
    for (uint32_t value = 0; value < 1000; value++)
        range_index_add(&index, 16, 32, value);
    range_index_seal(&index);
    assert_int_equal(range_index_find(&index, 20)->value, 999);
    assert_int_equal(range_index_find(&index, 20)->earlier, 0);
    range_index_deinit(&index);
}

TEST(sorting_is_stable_whichever_bytes_differ)
{
    for (uint64_t round = 0, seed = 2; round < 100; round++) {
        struct {
            uint64_t address, position;
        } records[257];
        const uint64_t mask = (random_next(&seed) >> round % 64) << round % 7 * 8;
        uint64_t sum = 0;
        for (size_t i = 0; i < COUNT_OF(records); i++) {
            records[i].address = random_next(&seed) & mask;
            records[i].position = i;
            sum += hash_combine(records[i].address, i);
        }
        address_sort(records, COUNT_OF(records), sizeof records[0]);
        for (size_t i = 0; i < COUNT_OF(records); i++) {
            sum -= hash_combine(records[i].address, records[i].position);
            assert_true(i == 0 ||
                        (COMPARE(records[i - 1].address, records[i].address)
                             ?: COMPARE(records[i - 1].position, records[i].position)) < 0);
        }
        assert_int_equal(sum, 0);
    }
}

RUN_TESTS(cmocka_unit_test(the_highest_value_among_the_ranges_that_hold_an_address_wins),
          cmocka_unit_test(a_range_that_is_redefined_over_and_over_makes_no_chain),
          cmocka_unit_test(sorting_is_stable_whichever_bytes_differ))
