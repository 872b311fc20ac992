/* The lookup that reads only a part of a large symbol table, which this program has. */
#include "image/symbols.h"
#include "unit.h"

#include <string.h>
#include <sys/auxv.h>

enum { FUNCTION_COUNT = 50000, FUNCTION_SIZE = 100 };

/* They fill 5 MB, so some lie across the border between two parts. Every second has no size. */
__asm__(".pushsection .text\n.globl many\n.hidden many\nmany:\n.macro one_of_many\n"
        "many_labelled_\\@: .skip 100\n"
        ".type many_\\@,%function\nmany_\\@: .skip 100\n.size many_\\@,100\n.endm\n"
        ".rept 25000\none_of_many\n.endr\n.popsection");
extern const char many[];
static char sought[8];

TEST(every_function_is_found_by_its_first_and_its_last_byte)
{
    struct image *image;
    assert_no_error(image_open("/proc/self/exe", &image));
    const uint64_t first = (uintptr_t)many - (getauxval(AT_ENTRY) - image_info(image)->entry);
    for (uint64_t i = 0; i < FUNCTION_COUNT; i++) {
        const uint64_t start = first + i * FUNCTION_SIZE;
        struct image_symbol at_start, at_end;
        assert_true(image_function_promptly(image, start, &at_start));
        assert_true(image_function_promptly(image, start + FUNCTION_SIZE - 1, &at_end));
        assert_int_equal(at_start.address, start);
        assert_int_equal(at_end.address, start);
        assert_int_equal(at_end.size, FUNCTION_SIZE);
        assert_memory_equal(at_end.name, "many", strlen("many"));
    }
    struct image_symbol variable;
    assert_true(image_variable_named(image, "sought", &variable));
    assert_int_equal(variable.address - first, (uintptr_t)sought - (uintptr_t)many);
    assert_false(image_variable_named(image, "sough", &variable));
    assert_false(image_function_promptly(image, UINT64_MAX, &(struct image_symbol){0}));
    image_release(image);
}

RUN_TESTS(cmocka_unit_test(every_function_is_found_by_its_first_and_its_last_byte))
