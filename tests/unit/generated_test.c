/* What is kept of generated code once its process has gone. */
#include "unit.h"
#include "unwind/generated.h"

#include <string.h>

enum { START = 0x500000, SIZE = 0x4000, ADDRESS = START + 0x1000 };

static bool is_gone;

static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    (void)address;
    memset(buffer, 0, size);
    return is_gone ? 0 : size;
}

static const struct code_reader code = {read_code, NULL, START, START + SIZE};

static struct generated_site *find_in(uint64_t process, uint64_t address)
{
    static struct generated_cache cache;
    cache.walks++;
    cache.process = process;
    return generated_find(&cache, &code, address, true);
}

TEST(only_the_places_that_the_same_process_showed_are_known)
{
    is_gone = false;
    const struct generated_site *const seen = find_in(1, ADDRESS);
    assert_non_null(seen);
    is_gone = true;
    assert_ptr_equal(find_in(1, ADDRESS), seen);
    assert_null(find_in(2, ADDRESS));
    assert_null(find_in(1, ADDRESS + 4));
}

TEST(code_that_cannot_be_read_gets_no_layout)
{
    is_gone = false;
    struct generated_site *const site = find_in(1, ADDRESS);
    is_gone = true;
    generated_analyse(site, &code);
    assert_int_equal(site->layout_count, 0);
}

RUN_TESTS(cmocka_unit_test(only_the_places_that_the_same_process_showed_are_known),
          cmocka_unit_test(code_that_cannot_be_read_gets_no_layout))
