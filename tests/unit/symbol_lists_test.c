/* The two lists of symbols that are text: JIT maps and the kernel's. */
#include "symbolize/jit_map.h"
#include "symbolize/kernel_symbols.h"
#include "unit.h"

#include <stdio.h>

static const char *jit_name(const struct jit_map *map, uint64_t address)
{
    struct image_symbol symbol;
    return jit_map_find(map, address, &symbol) ? symbol.name : "";
}

TEST(a_jit_map_skips_what_is_not_a_whole_line)
{
    const char text[] = "0x100 0X 1 bad\n0x100 0x10 java style\r\n200\t10\ttabs\n300 10\n400 10 \n"
                        "-500 10 signed\n10000000000000600 10 long\nffffffffffffffff 10 wraps\n"
                        "\n7A0 10 upper\n7A8 10 unended";
    struct jit_map map;
    jit_map_parse(&map, string_copy(text), strlen(text));
    assert_int_equal(map.index.ranges.count, 3);
    assert_string_equal(jit_name(&map, 0x10f), "java style");
    assert_string_equal(jit_name(&map, 0x110), "");
    assert_string_equal(jit_name(&map, 0x200), "tabs");
    assert_string_equal(jit_name(&map, 0x7a0), "upper");
    assert_string_equal(jit_name(&map, 0x7a8), "upper");
    assert_string_equal(jit_name(&map, 0x7b0), "unended");
    jit_map_deinit(&map);
}

TEST(a_jit_map_reads_the_same_however_it_was_saved)
{
    static const char *const indents[] = {"", " ", "\t", "    "}, *const bases[] = {"", "0x", "0X"};
    static const char *const endings[] = {"\n", "\r\n", "\r", " \t\n", "\n\n", ""};
    enum { LINES = 5 };
    for (uint64_t round = 0, seed = 2; round < 500; round++) {
        char *text;
        size_t size;
        FILE *const stream = open_memstream(&text, &size);
        fputs(round % 2 ? "\xef\xbb\xbf" : "", stream);
        for (unsigned line = 1; line <= LINES; line++) {
            fputs(indents[random_below(&seed, COUNT_OF(indents))], stream);
            const char *const base = bases[random_below(&seed, COUNT_OF(bases))];
            fprintf(stream, "%s%x %s10 a name%s", base, 0xa0 * line, base,
                    endings[random_below(&seed, COUNT_OF(endings) - (line < LINES))]);
            if (!random_below(&seed, 4))
                fwrite("\0\0", 1, 2, stream);
        }
        fclose(stream);
        struct jit_map map;
        jit_map_parse(&map, text, size);
        assert_int_equal(map.index.ranges.count + (map.unended.size != 0), LINES);
        for (uint64_t line = 1; line <= LINES; line++)
            assert_string_equal(jit_name(&map, 0xa0 * line + 15), "a name");
        jit_map_deinit(&map);
    }
}

TEST(the_latest_line_of_a_jit_map_wins)
{
    for (uint64_t round = 0, seed = 1; round < 50; round++) {
        unsigned expected[300] = {0};
        char *text;
        size_t size;
        FILE *const stream = open_memstream(&text, &size);
        for (unsigned line = 1; line < 40; line++) {
            const size_t start = random_below(&seed, 250), length = random_below(&seed, 50);
            fprintf(stream, "%zx %zx %u\n", start, length, line);
            for (size_t address = start; address < start + length; address++)
                expected[address] = line;
        }
        fclose(stream);
        struct jit_map map;
        jit_map_parse(&map, text, size);
        for (size_t address = 0; address < COUNT_OF(expected); address++)
            assert_int_equal(atoi(jit_name(&map, address)), expected[address]);
        jit_map_deinit(&map);
    }
}

static void expect_kernel(const struct kernel_symbols *symbols, uint64_t address, const char *name,
                          const char *in_module)
{
    struct image_symbol symbol;
    const char *module;
    assert_int_equal(kernel_symbols_find(symbols, address, &symbol, &module), name != NULL);
    if (name) {
        assert_string_equal(symbol.name, name);
        assert_string_equal(module, in_module);
    }
}

TEST(kernel_symbols_end_with_their_code)
{
    char text[] =
        "1000 T _stext\n1000 T startup\n1010 t __pfx_schedule\n1020 T schedule\n"
        "2000 T _etext\n3000 D jiffies\n"
        "900100 t ext4_write\t[ext4]\n900000 t ext4_read\t[ext4]\n900200 d table\t[ext4]\n"
        "800000 t bpf_prog_1\t[bpf]\n";
    struct kernel_symbols symbols;
    kernel_symbols_parse(&symbols, text);
    assert_int_equal(symbols.text_start, 0x1000);
    assert_int_equal(symbols.text_end, 0x2000);
    expect_kernel(&symbols, 0xfff, NULL, NULL);
    expect_kernel(&symbols, 0x1000, "startup", "");
    expect_kernel(&symbols, 0x1fff, "schedule", "");
    expect_kernel(&symbols, 0x2000, NULL, NULL);
    expect_kernel(&symbols, 0x3000, NULL, NULL);
    expect_kernel(&symbols, 0x800010, "bpf_prog_1", "bpf");
    expect_kernel(&symbols, 0x8fffff, NULL, NULL);
    expect_kernel(&symbols, 0x9000ff, "ext4_read", "ext4");
    expect_kernel(&symbols, 0x900200, NULL, NULL);
    uint64_t start, end;
    kernel_symbols_module_range(&symbols, "ext4", &start, &end);
    assert_int_equal(start, 0x900000);
    assert_int_equal(end, 0x900200);
    kernel_symbols_deinit(&symbols);
}

TEST(hidden_kernel_addresses_name_nothing)
{
    char text[] = "0000000000000000 T _stext\n0000000000000000 T schedule\n";
    struct kernel_symbols symbols;
    kernel_symbols_parse(&symbols, text);
    expect_kernel(&symbols, UINT64_C(0xffffffff81000000), NULL, NULL);
    kernel_symbols_deinit(&symbols);
}

RUN_TESTS(cmocka_unit_test(a_jit_map_skips_what_is_not_a_whole_line),
          cmocka_unit_test(a_jit_map_reads_the_same_however_it_was_saved),
          cmocka_unit_test(the_latest_line_of_a_jit_map_wins),
          cmocka_unit_test(kernel_symbols_end_with_their_code),
          cmocka_unit_test(hidden_kernel_addresses_name_nothing))
