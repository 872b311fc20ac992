/* When a wait began, and what the budget allows. */
#include "events/threads/budget.h"
#include "events/threads/pace.h"
#include "unit.h"

/* A turn each millisecond, seen every four. */
static struct pace at_one_turn_a_millisecond(void)
{
    struct pace pace = {0};
    for (uint64_t ms = 4; ms <= 40; ms += 4)
        pace_note(&pace, (struct proc_schedule){.runs = ms}, ms * NS_PER_MS);
    return pace;
}

TEST(a_wait_began_when_the_turns_ran_out)
{
    struct pace pace = at_one_turn_a_millisecond();
    assert_int_equal(pace_note(&pace, (struct proc_schedule){.runs = 43}, 50 * NS_PER_MS),
                     7500 * NS_PER_US);
}

TEST(and_not_while_the_thread_ran)
{
    struct pace pace = at_one_turn_a_millisecond();
    const struct proc_schedule busy = {.running_ns = 8 * NS_PER_MS, .runs = 41};
    assert_int_equal(pace_note(&pace, busy, 50 * NS_PER_MS), 2 * NS_PER_MS);
}

TEST(a_long_sleep_leaves_the_pace_as_it_was)
{
    struct pace pace = at_one_turn_a_millisecond();
    pace_note(&pace, (struct proc_schedule){.runs = 42}, 10 * NS_PER_SECOND);
    assert_int_equal(pace.turn_ns, NS_PER_MS);
}

TEST(an_earlier_time_does_not_refill_a_budget)
{
    struct budget budget = {0};
    assert_true(budget_spend(&budget, NS_PER_SECOND, 2 * BUDGET_MOST_SAVED_NS, BUDGET_IN_RESERVE));
    assert_true(budget_spend(&budget, NS_PER_SECOND - 1, 0, BUDGET_IN_RESERVE));
}

RUN_TESTS(cmocka_unit_test(a_wait_began_when_the_turns_ran_out),
          cmocka_unit_test(and_not_while_the_thread_ran),
          cmocka_unit_test(a_long_sleep_leaves_the_pace_as_it_was),
          cmocka_unit_test(an_earlier_time_does_not_refill_a_budget))
