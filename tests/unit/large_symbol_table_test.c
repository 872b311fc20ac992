/* The lookup that reads only a part of a large symbol table, which this program has. */
#include "base/memory.h"
#include "image/symbols.h"
#include "unit.h"

#include <sys/auxv.h>

enum { FUNCTION_COUNT = 50000, FUNCTION_SIZE = 100, PART = 2 << 20, NEAR = 3 };

/* They fill 5 MB, so some lie across the border between two parts. Every second has no size. */
__asm__(".pushsection .text\n.globl many\n.hidden many\nmany:\n.macro one_of_many\n"
        "many_labelled_\\@: .skip 100\n"
        ".type many_\\@,%function\nmany_\\@: .skip 100\n.size many_\\@,100\n.endm\n"
        ".rept 25000\none_of_many\n.endr\n.popsection");
extern const char many[];
static char sought[8];

static struct image *open_self(uint64_t *many_address)
{
    struct image *image;
    assert_no_error(image_open("/proc/self/exe", &image));
    *many_address = (uintptr_t)many - (getauxval(AT_ENTRY) - image_info(image)->entry);
    return image;
}

/* In an image of its own, since a label across a border has the whole table read. */
static void check_function(uint64_t index, uint64_t offset)
{
    uint64_t first = 0;
    struct image *const image = open_self(&first);
    const uint64_t start = first + index * FUNCTION_SIZE;
    struct image_symbol prompt, whole;
    assert_true(image_function_promptly(image, start + offset, &prompt));
    assert_int_equal(prompt.address, start);
    assert_int_equal(prompt.size, FUNCTION_SIZE);
    assert_true(image_function_at(image, start + offset, &whole));
    assert_string_equal(prompt.name, whole.name);
    /* Each table has its own copy of a function's name. */
    assert_true(index % 2 == 0 || prompt.name != whole.name);
    image_release(image);
}

TEST(the_functions_at_each_border_are_found_by_their_first_and_last_bytes)
{
    uint64_t first = 0;
    image_release(open_self(&first));
    for (uint64_t at = PART - first % PART; at / FUNCTION_SIZE + NEAR < FUNCTION_COUNT;
         at += PART) {
        for (uint64_t i = MAX(at / FUNCTION_SIZE, NEAR) - NEAR; i < at / FUNCTION_SIZE + NEAR;
             i++) {
            check_function(i, 0);
            check_function(i, FUNCTION_SIZE - 1);
        }
    }
}

TEST(an_address_in_no_function_does_not_have_the_whole_table_read)
{
    uint64_t first = 0;
    struct image *const image = open_self(&first);
    const uint64_t data = first + ((uintptr_t)sought - (uintptr_t)many);
    struct image_symbol prompt, whole;
    assert_false(image_function_promptly(image, data, &prompt));
    assert_true(image_function_promptly(image, first + FUNCTION_SIZE, &prompt));
    assert_true(image_function_at(image, first + FUNCTION_SIZE, &whole));
    assert_ptr_not_equal(prompt.name, whole.name);
    image_release(image);
}

TEST(a_variable_is_found_by_its_whole_name)
{
    uint64_t first = 0;
    struct image *const image = open_self(&first);
    struct image_symbol variable;
    assert_true(image_variable_named(image, "sought", &variable));
    assert_int_equal(variable.address - first, (uintptr_t)sought - (uintptr_t)many);
    assert_false(image_variable_named(image, "sough", &variable));
    assert_false(image_function_promptly(image, UINT64_MAX, &variable));
    image_release(image);
}

RUN_TESTS(cmocka_unit_test(the_functions_at_each_border_are_found_by_their_first_and_last_bytes),
          cmocka_unit_test(an_address_in_no_function_does_not_have_the_whole_table_read),
          cmocka_unit_test(a_variable_is_found_by_its_whole_name))
