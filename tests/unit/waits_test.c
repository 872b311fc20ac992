/* Which stack a wait gets if it ends while it is being read. */
#include "events/threads/waits.h"
#include "unit.h"

enum { SITE = 7, FIRST = 1, SECOND = 2, TORN = 3 };

static uint32_t conclude(struct sampler *sampler, uint32_t token, bool is_in_heap, bool held_still)
{
    const struct wait_look look = {{token, THREAD_BLOCKED}, SITE, .is_in_heap = is_in_heap};
    struct sighting sighting;
    assert_true(
        waits_conclude(sampler, &(struct watch){0}, &look, held_still, NS_PER_MS, &sighting));
    return sighting.activity.token;
}

/* With `cpu_only`, no stop is asked for. */
static const struct source_options OPTIONS = {.cpu_only = true};

static void a_native_wait_gets_the_last_stack_of_its_site(void **state)
{
    (void)state;
    struct sampler sampler = {.options = &OPTIONS};
    assert_int_equal(conclude(&sampler, FIRST, false, true), FIRST);
    assert_int_equal(conclude(&sampler, TORN, false, false), FIRST);
    map_deinit(&sampler.wait_sites);
}

static void a_scripts_wait_gets_only_the_stack_that_was_read_for_it(void **state)
{
    (void)state;
    struct sampler sampler = {.options = &OPTIONS};
    assert_int_equal(conclude(&sampler, FIRST, true, true), FIRST);
    assert_int_equal(conclude(&sampler, SECOND, true, false), 0);
    assert_int_equal(conclude(&sampler, SECOND, true, false), 0);
    assert_int_equal(conclude(&sampler, SECOND, true, true), SECOND);
    assert_int_equal(conclude(&sampler, FIRST, true, false), FIRST);
    assert_int_equal(conclude(&sampler, SECOND, true, false), SECOND);
    assert_int_equal(conclude(&sampler, TORN, true, false), 0);
    assert_int_equal(conclude(&sampler, TORN, false, false), 0);
    map_deinit(&sampler.wait_sites);
}

RUN_TESTS(cmocka_unit_test(a_native_wait_gets_the_last_stack_of_its_site),
          cmocka_unit_test(a_scripts_wait_gets_only_the_stack_that_was_read_for_it))
