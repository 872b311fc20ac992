/* The image under test is this very program. */
#include "base/file.h"
#include "base/text.h"
#include "image/debug_file.h"
#include "image/dwarf/section.h"
#include "image/source_lines.h"
#include "image/symbols.h"
#include "unit.h"

#include <libdeflate.h>
#include <sys/auxv.h>

static char sought_variable[40];

static struct image *open_self(void)
{
    struct image *image;
    assert_no_error(image_open("/proc/self/exe", &image));
    return image;
}

static uint64_t file_address(const struct image *image, uintptr_t address)
{
    return address - (getauxval(AT_ENTRY) - image_info(image)->entry);
}

TEST(functions_and_variables_are_found_by_any_of_their_bytes)
{
    struct image *const image = open_self();
    assert_true(image_info(image)->is_native && image_info(image)->is_executable);
    struct image_symbol symbol, last;
    const uint64_t address = file_address(image, (uintptr_t)image_open);
    assert_true(image_function_at(image, address, &symbol));
    assert_string_equal(symbol.name, "image_open");
    assert_true(image_function_at(image, address + symbol.size - 1, &last));
    assert_int_equal(last.address, address);
    assert_true(!image_function_at(image, address + symbol.size, &last) || last.address != address);

    image_trim(image);
    assert_true(
        image_variable_at(image, file_address(image, (uintptr_t)&sought_variable[39]), &symbol));
    assert_string_equal(symbol.name, "sought_variable");
    assert_false(image_function_at(image, symbol.address, &symbol));
    image_release(image);
}

TEST(an_open_image_holds_no_descriptor)
{
    AUTO_CLOSE int before = dup(STDERR_FILENO);
    const int first_free = before;
    file_close(&before);
    struct image *const image = open_self();
    assert_non_null(image_dwarf(image));
    AUTO_CLOSE int after = dup(STDERR_FILENO);
    assert_int_equal(after, first_free);
    image_release(image);
}

/* For code in subsections, clang's assembler writes steps back, which libdw takes for 4 GB ahead.
 */
static bool is_misread(struct image *image, Dwarf_Lines *lines, size_t count)
{
    Dwarf_Addr last = 0;
    dwarf_lineaddr(dwarf_onesrcline(lines, count - 1), &last);
    return last > image_info(image)->text_start + UINT32_MAX;
}

/* Returns how many rows it has compared. */
static size_t compare_lines(struct image *image, Dwarf_Die *unit)
{
    Dwarf_Lines *lines;
    size_t count = 0, compared = 0;
    dwarf_getsrclines(unit, &lines, &count);
    if (!count || is_misread(image, lines, count))
        return 0;
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *const line = dwarf_onesrcline(lines, i);
        Dwarf_Addr address, next;
        bool is_end;
        int number;
        dwarf_lineaddr(line, &address);
        dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &next);
        dwarf_lineendsequence(line, &is_end);
        dwarf_lineno(line, &number);
        if (is_end || next == address || address < image_info(image)->text_start ||
            dwarf_haspc(unit, next - 1) != 1)
            continue;
        const struct source_frame *frames;
        assert_int_not_equal(image_source_frames(image, next - 1, &frames), 0);
        assert_int_equal(frames[0].line, number);
        assert_string_equal(text_base_name(frames[0].file),
                            text_base_name(dwarf_linesrc(line, NULL, NULL)));
        compared++;
    }
    return compared;
}

TEST(every_line_agrees_with_libdw)
{
    struct image *const image = open_self();
    size_t compared = 0;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(image_dwarf(image), unit, &unit, NULL, NULL, &root, NULL) == 0;)
        compared += compare_lines(image, &root);
    assert_true(compared > 10000);
    image_release(image);
}

TEST(damage_never_yields_a_function_that_misses_the_address)
{
    AUTO_FREE char *bytes = NULL;
    size_t size, found = 0;
    assert_no_error(file_read("/proc/self/exe", SIZE_MAX / 2, &bytes, &size));
    for (uint64_t round = 0, seed = 3; round < 20; round++) {
        for (size_t i = 0; i < size / 2000; i++)
            bytes[4096 + random_below(&seed, size - 8192)] = (char)random_next(&seed);
        struct image *image;
        assert_no_error(image_open_bytes(bytes, size, "damaged", &image));
        const struct image_info *const info = image_info(image);
        for (size_t i = 0; i < 20; i++) {
            const uint64_t address = info->text_start + random_below(&seed, info->text_size);
            const struct source_frame *frames;
            struct image_symbol symbol = {address, 1};
            image_source_frames(image, address, &frames);
            found += image_function_at(image, address, &symbol);
            assert_in_range(address, symbol.address, symbol.address + symbol.size - 1);
        }
        image_release(image);
    }
    assert_true(found > 100);
}

TEST(a_section_inflated_in_chunks_reads_the_same_in_any_order)
{
    enum { SIZE = 5 << 20, READ_SIZE = 100000 };
    uint64_t seed = 4;
    AUTO_FREE uint8_t *plain = memory_zeroed(SIZE, 1);
    AUTO_FREE uint8_t *packed = memory_zeroed(SIZE, 1);
    for (size_t i = 0; i < SIZE; i += 7)
        plain[i] = (uint8_t)random_next(&seed);
    const Elf64_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = SIZE};
    struct libdeflate_compressor *const deflater = libdeflate_alloc_compressor(1);
    const size_t size = libdeflate_zlib_compress(deflater, plain, SIZE,
                                                 mempcpy(packed, &header, sizeof header), SIZE / 2);
    libdeflate_free_compressor(deflater);
    struct elf_section stored = {".debug_info", packed, 0, sizeof header + size, SHF_COMPRESSED};
    const struct elf_file file = {.word_size = 8, .sections = {&stored, 1}};

    struct debug_section section;
    debug_section_init(&section, &file, ".debug_info", 0);
    for (size_t round = 0; round < 40; round++) {
        const uint64_t offset = round ? random_below(&seed, SIZE) : SIZE - 1;
        const struct cursor part = debug_section_read(&section, offset, READ_SIZE);
        assert_int_equal(part.left, MIN(SIZE - offset, READ_SIZE));
        assert_memory_equal(part.at, plain + offset, part.left);
        if (round % 5 == 4)
            debug_section_shed(&section);
    }
    debug_section_deinit(&section);

    stored.size /= 2;
    debug_section_init(&section, &file, ".debug_info", 0);
    assert_int_equal(debug_section_read(&section, 0, 1).left, 1);
    assert_true(debug_section_read(&section, SIZE - 1, 1).failed);
    debug_section_deinit(&section);
}

TEST(names_are_demangled)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"i", "i"},
        {"_Z", "_Z"},
        {"_ZN1a1bEi", "a::b(int)"},
        {"_ZN1a1bEi.cold", "a::b(int) [clone .cold]"},
        {"_ZN1a1bEi@plt", "a::b(int)@plt"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"},
        {"_RNvCs1234_4demo3run", "demo::run"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = demangle(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

TEST(a_name_that_would_expand_without_end_stays_as_it_is)
{
    char name[1024] = "_Z1f1a1bIS_S_E";
    for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *id; id++)
        sprintf(name + strlen(name), "S0_IS%c_S%c_E", *id, *id);
    AUTO_FREE char *whole = demangle(name);
    assert_string_equal(whole, name);
    name[strlen("_Z1f1a1bIS_S_ES0_IS1_S1_E")] = '\0';
    AUTO_FREE char *start = demangle(name);
    assert_string_equal(start, "f(a, b<a, a>, b<b<a, a>, b<a, a> >)");
}

RUN_TESTS(cmocka_unit_test(functions_and_variables_are_found_by_any_of_their_bytes),
          cmocka_unit_test(an_open_image_holds_no_descriptor),
          cmocka_unit_test(every_line_agrees_with_libdw),
          cmocka_unit_test(damage_never_yields_a_function_that_misses_the_address),
          cmocka_unit_test(a_section_inflated_in_chunks_reads_the_same_in_any_order),
          cmocka_unit_test(names_are_demangled),
          cmocka_unit_test(a_name_that_would_expand_without_end_stays_as_it_is))
