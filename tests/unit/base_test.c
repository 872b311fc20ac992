#include "base/cursor.h"
#include "base/map.h"
#include "base/number.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "unit.h"

TEST(map_agrees_with_an_array)
{
    uint64_t seed = 1;
    uint64_t expected[500] = {0};
    struct map map = {0};
    for (uint64_t step = 1; step < 100000; step++) {
        const uint64_t key = random_below(&seed, COUNT_OF(expected));
        const struct map_entry *const entry = map_find(&map, key);
        assert_int_equal(entry ? entry->value : 0, expected[key]);
        expected[key] = random_below(&seed, 2) ? step : 0;
        if (expected[key])
            map_insert(&map, key)->value = step;
        else
            map_remove(&map, key);
    }
    map_deinit(&map);
}

TEST(equal_strings_are_one_pointer)
{
    struct string_pool pool = {0};
    const char *const first = string_pool_intern(&pool, "main");
    assert_ptr_equal(string_pool_intern_bytes(&pool, "main+4", 4), first);
    assert_ptr_not_equal(string_pool_intern(&pool, "mai"), first);
    assert_string_equal(string_pool_intern(&pool, NULL), "");
    string_pool_deinit(&pool);
}

TEST(cursor_fails_for_good)
{
    const uint8_t bytes[] = {0xe5, 0x8e, 0x26, 0x7f, 0x80};
    struct cursor cursor = cursor_over(bytes, sizeof bytes);
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_int_equal(cursor_sleb(&cursor), -1);
    assert_int_equal(cursor_u16(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(numbers_are_taken_whole)
{
    uint64_t whole = 0;
    double fraction = 0;
    assert_true(number_parse("010", &whole) && whole == 10);
    assert_true(number_parse("0X1f", &whole) && whole == 31);
    assert_true(number_parse_fraction(".5", &fraction) && fraction == 0.5);
    const char *const bad[] = {"", "-1", " 1", "1x", "0x", "nan", "inf", "1e999", "1,5"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse(bad[i], &whole) || number_parse_fraction(bad[i], &fraction));
    assert_false(number_parse("18446744073709551616", &whole));
}

TEST(escaped_text_is_printable_utf8)
{
    AUTO_FREE char *example = text_escaped("a;\n\033\xff\xc3\xa9\xc2\x9b", ";");
    assert_string_equal(example, "a\\x3b\\x0a\\x1b\\xff\xc3\xa9\\xc2\\x9b");
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char text[12] = {0};
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = (char)random_next(&seed);
        AUTO_FREE char *once = text_escaped(text, NULL);
        AUTO_FREE char *twice = text_escaped(once, NULL);
        assert_string_equal(once, twice);
        for (const char *at = once; *at; at += text_utf8_length(at))
            assert_true(text_utf8_length(at) > 0 && (uint8_t)*at >= ' ');
    }
}

RUN_TESTS(cmocka_unit_test(map_agrees_with_an_array),
          cmocka_unit_test(equal_strings_are_one_pointer), cmocka_unit_test(cursor_fails_for_good),
          cmocka_unit_test(numbers_are_taken_whole),
          cmocka_unit_test(escaped_text_is_printable_utf8))
