/* Which time without samples is put down to the kernel, where perf may not show that. */
#include "events/threads/unsampled.h"
#include "unit.h"

#define MS ((int64_t)NS_PER_MS)

static void run_unsampled(struct listener *listener, struct watch *watch, int64_t ns)
{
    watch->switched.since_ns += NS_PER_SECOND;
    unsampled_add(listener, watch, ns);
    unsampled_explain(listener, watch);
}

static int64_t in_kernel(const struct watch *watch)
{
    return watch->ledger.accounts[ACCOUNT_KERNEL].owed_ns;
}

TEST(stolen_time_that_passed_for_a_siblings_kernel_is_repaid)
{
    struct listener listener = {.period_ns = NS_PER_MS, .timer_weight = 1};
    struct watch robbed = {0}, sibling = {0};
    /* One has got the other's samples, and then loses its CPU for as long. */
    run_unsampled(&listener, &robbed, -10 * MS);
    run_unsampled(&listener, &sibling, 10 * MS);
    assert_int_equal(in_kernel(&sibling), 0);
    unsampled_note_correction(&robbed);
    run_unsampled(&listener, &robbed, 10 * MS);
    run_unsampled(&listener, &sibling, 0);
    assert_true(in_kernel(&sibling) > 9 * MS);

    assert_int_equal(unsampled_take_back(&listener, &robbed, 10 * MS), 0);
    run_unsampled(&listener, &sibling, 30 * MS);
    assert_in_range(in_kernel(&robbed) + in_kernel(&sibling), 29 * MS, 30 * MS);
}

TEST(stolen_time_that_had_its_samples_hides_no_kernel)
{
    struct listener listener = {.period_ns = NS_PER_MS, .timer_weight = 1};
    struct watch watch = {0};
    assert_int_equal(unsampled_take_back(&listener, &watch, 10 * MS), 0);
    run_unsampled(&listener, &watch, 30 * MS);
    assert_in_range(in_kernel(&watch), 29 * MS, 30 * MS);
}

TEST(stolen_time_that_had_its_samples_hides_no_kernel_of_a_sibling)
{
    struct listener listener = {.period_ns = NS_PER_MS, .timer_weight = 1};
    struct watch robbed = {0}, sibling = {0};
    run_unsampled(&listener, &sibling, 30 * MS);
    assert_int_equal(unsampled_take_back(&listener, &robbed, 10 * MS), 0);
    run_unsampled(&listener, &sibling, 30 * MS);
    assert_in_range(in_kernel(&sibling), 59 * MS, 60 * MS);
}

RUN_TESTS(cmocka_unit_test(stolen_time_that_passed_for_a_siblings_kernel_is_repaid),
          cmocka_unit_test(stolen_time_that_had_its_samples_hides_no_kernel),
          cmocka_unit_test(stolen_time_that_had_its_samples_hides_no_kernel_of_a_sibling))
