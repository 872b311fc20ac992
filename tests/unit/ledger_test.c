/* How a thread's time is divided among its stacks. */
#include "events/threads/budget.h"
#include "events/threads/call_weights.h"
#include "events/threads/ledger.h"
#include "unit.h"

#define MS ((int64_t)NS_PER_MS)

enum { TOKENS = 8 };

struct books {
    struct bookkeeper keeper;
    uint64_t paid_ns[THREAD_STATE_COUNT][TOKENS];
    uint64_t estimated_ns;
    struct extent extents[TOKENS];
};

static void note_payment(void *context, struct thread *thread, const struct stretch *stretch)
{
    (void)thread;
    struct books *const books = context;
    books->paid_ns[stretch->activity.state][stretch->activity.token] += stretch->length_ns;
    books->estimated_ns += stretch->is_estimate ? stretch->length_ns : 0;
    books->extents[stretch->activity.token] = stretch->extent;
}

static void open_books(struct books *books, struct ledger *ledger)
{
    *books = (struct books){{books, note_payment, NS_PER_MS}};
    ledger_init(ledger, &books->keeper, NULL, 0);
}

static struct sighting seen(enum thread_state state, uint32_t token, int64_t known_ns,
                            int64_t weight_ns)
{
    return (struct sighting){{token, state, -1}, 0, (uint64_t)known_ns, (uint64_t)weight_ns};
}

#define assert_ms(ns, ms) assert_in_range((ns) + 100, (ms)*MS, (ms)*MS + 200)

TEST(a_stack_divides_only_the_state_in_which_it_was_seen)
{
    struct books books;
    struct ledger ledger;
    open_books(&books, &ledger);
    ledger_charge(&ledger, ACCOUNT_RUNNING, 80 * MS);
    ledger_charge(&ledger, ACCOUNT_RUNNABLE, 20 * MS);
    ledger_sight(&ledger, ACCOUNT_RUNNING, seen(THREAD_RUNNING, 1, 0, 3 * MS));
    ledger_sight(&ledger, ACCOUNT_RUNNING, seen(THREAD_IN_KERNEL, 2, 0, MS));
    for (int i = 0; i < 100; i++)
        ledger_sight(&ledger, ACCOUNT_RUNNABLE, seen(THREAD_RUNNABLE, 3, 0, MS));
    ledger_close(&ledger, 0);
    assert_ms(books.paid_ns[THREAD_RUNNING][1], 60);
    assert_ms(books.paid_ns[THREAD_IN_KERNEL][2], 20);
    assert_ms(books.paid_ns[THREAD_RUNNING][3], 0);
    assert_ms(books.paid_ns[THREAD_RUNNABLE][3], 20);
}

TEST(a_scripts_many_stops_in_brief_calls_add_little_precision)
{
    struct books books;
    struct ledger ledger;
    open_books(&books, &ledger);
    books.keeper.has_heap_stacks = true;
    ledger_charge(&ledger, ACCOUNT_DEEP, 900 * MS);
    ledger_charge(&ledger, ACCOUNT_DEEP_CALL, 100 * MS);
    for (int i = 0; i < 1000; i++)
        ledger_sight(&ledger, i < 10 ? ACCOUNT_DEEP : ACCOUNT_DEEP_CALL,
                     seen(THREAD_RUNNING, 1, 0, MS));
    ledger_close(&ledger, 0);
    assert_int_equal(bookkeeper_running_stacks(&books.keeper), 12);
}

TEST(a_wait_of_known_length_gets_none_of_the_unseen_time)
{
    struct books books;
    struct ledger ledger;
    open_books(&books, &ledger);
    ledger_charge(&ledger, ACCOUNT_BLOCKED, 150 * MS);
    ledger_sight(&ledger, ACCOUNT_BLOCKED, seen(THREAD_BLOCKED, 1, 100 * MS, 0));
    ledger_sight(&ledger, ACCOUNT_BLOCKED, seen(THREAD_BLOCKED, 2, MS, 15 * MS));
    ledger_close(&ledger, 0);
    assert_ms(books.paid_ns[THREAD_BLOCKED][1], 100);
    assert_ms(books.paid_ns[THREAD_BLOCKED][2], 50);
    assert_int_equal(books.estimated_ns, 0);
}

TEST(a_late_stack_reaches_back_to_the_start_of_its_run_and_is_paid_no_more)
{
    struct books books;
    struct ledger ledger;
    open_books(&books, &ledger);
    ledger_charge(&ledger, ACCOUNT_RUNNING, 4 * MS);
    struct sighting prompt = seen(THREAD_RUNNING, 1, 0, 2 * MS);
    struct sighting late = seen(THREAD_RUNNING, 2, 0, 2 * MS);
    prompt.time_ns = 5 * MS;
    late.time_ns = 20 * MS;
    late.run_since_ns = 10 * MS;
    ledger_sight(&ledger, ACCOUNT_RUNNING, prompt);
    ledger_sight(&ledger, ACCOUNT_RUNNING, late);
    ledger_close(&ledger, 30 * MS);
    assert_ms(books.extents[1].from_ns, 4);
    assert_ms(books.extents[2].from_ns, 10);
    assert_ms(books.extents[2].to_ns, 21);
    assert_ms(books.paid_ns[THREAD_RUNNING][2], 2);
}

TEST(a_fallback_counts_only_when_there_is_nothing_better)
{
    for (int has_better = 0; has_better <= 1; has_better++) {
        struct books books;
        struct ledger ledger;
        open_books(&books, &ledger);
        ledger_charge(&ledger, ACCOUNT_DEEP, 10 * MS);
        struct sighting fallback = seen(THREAD_RUNNING, 1, 0, 9 * MS);
        fallback.is_fallback = true;
        ledger_sight(&ledger, ACCOUNT_DEEP, fallback);
        if (has_better)
            ledger_sight(&ledger, ACCOUNT_DEEP, seen(THREAD_RUNNING, 2, 0, MS));
        ledger_close(&ledger, 0);
        assert_ms(books.paid_ns[THREAD_RUNNING][1 + has_better], 10);
    }
}

TEST(a_scripts_time_waits_for_its_first_stop)
{
    struct books books;
    struct ledger ledger;
    struct process process = {1};
    struct thread thread = {1, .process = &process};
    open_books(&books, &ledger);
    ledger.thread = &thread;
    ledger_charge(&ledger, ACCOUNT_DEEP, 10 * MS);
    struct sighting native = seen(THREAD_RUNNING, 1, 0, 10 * MS);
    native.is_fallback = native.is_in_heap = true;
    ledger_sight(&ledger, ACCOUNT_DEEP, native);
    ledger_settle(&ledger, 3000 * MS);
    ledger_sight(&ledger, ACCOUNT_DEEP, seen(THREAD_RUNNING, 2, 0, MS));
    ledger_close(&ledger, 3000 * MS);
    assert_ms(books.paid_ns[THREAD_RUNNING][2], 10);
}

TEST(an_unseen_thread_borrows_only_from_its_own_kind)
{
    struct books books;
    struct ledger ledgers[3];
    const uint32_t waits[] = {1, 1, 2};
    open_books(&books, &ledgers[0]);
    for (size_t i = 0; i < COUNT_OF(ledgers); i++) {
        ledger_init(&ledgers[i], &books.keeper, NULL, 0);
        ledger_sight(&ledgers[i], ACCOUNT_BLOCKED, seen(THREAD_BLOCKED, waits[i], 0, MS));
        ledger_charge(&ledgers[i], ACCOUNT_RUNNING, (int64_t)(1 << i) * MS);
    }
    ledger_sight(&ledgers[0], ACCOUNT_RUNNING, seen(THREAD_RUNNING, 3, 0, MS));
    for (size_t i = COUNT_OF(ledgers); i-- > 0;)
        ledger_close(&ledgers[i], 0);
    assert_ms(books.paid_ns[THREAD_RUNNING][3], 1 + 2);
    assert_ms(books.estimated_ns, 2);
    assert_ms(books.paid_ns[THREAD_RUNNING][0], 4);
    bookkeeper_deinit(&books.keeper);
}

TEST(nothing_from_before_an_exec_explains_what_follows)
{
    struct books books;
    struct ledger ledger;
    open_books(&books, &ledger);
    ledger_charge(&ledger, ACCOUNT_RUNNING, MS);
    ledger_sight(&ledger, ACCOUNT_RUNNING, seen(THREAD_RUNNING, 1, 0, MS));
    ledger_forget_program(&ledger, 0);
    ledger_charge(&ledger, ACCOUNT_RUNNING, 5 * MS);
    ledger_close(&ledger, 0);
    assert_ms(books.paid_ns[THREAD_RUNNING][1], 1);
    assert_ms(books.paid_ns[THREAD_RUNNING][0], 5);
}

TEST(every_state_is_paid_what_it_was_charged)
{
    static const enum account_id accounts[] = {ACCOUNT_RUNNING, ACCOUNT_KERNEL, ACCOUNT_RUNNABLE,
                                               ACCOUNT_BLOCKED};
    for (uint64_t seed = 1, round = 0; round < 300; round++) {
        struct books books;
        struct ledger ledger;
        open_books(&books, &ledger);
        uint64_t charged_ns[THREAD_STATE_COUNT] = {0}, time_ns = 0;
        for (uint64_t steps = random_below(&seed, 2000); steps; steps--) {
            const enum thread_state in = (enum thread_state)random_below(&seed, THREAD_STATE_COUNT);
            const uint64_t ns = random_below(&seed, 5 * NS_PER_MS);
            charged_ns[in] += ns;
            ledger_charge(&ledger, accounts[in], (int64_t)ns);
            struct sighting sighting = seen(in, (uint32_t)random_below(&seed, TOKENS), 0,
                                            (int64_t)random_below(&seed, 2) * MS);
            sighting.time_ns = time_ns += ns;
            sighting.is_fallback = !random_below(&seed, 3);
            sighting.known_ns =
                sighting.is_fallback ? 0 : random_below(&seed, 2) * random_below(&seed, 3 * ns + 1);
            if (random_below(&seed, 1 + round % 50) == 0)
                ledger_sight(&ledger, accounts[in], sighting);
            if (random_below(&seed, 40) == 0)
                ledger_settle(&ledger, time_ns);
        }
        ledger_close(&ledger, time_ns);
        bookkeeper_deinit(&books.keeper);
        for (size_t in = 0; in < THREAD_STATE_COUNT; in++) {
            for (size_t token = 0; token < TOKENS; token++)
                charged_ns[in] -= books.paid_ns[in][token];
            assert_int_equal(charged_ns[in], 0);
        }
    }
}

TEST(samples_that_count_at_once_give_back_what_the_kernel_never_counted)
{
    struct books books;
    struct ledger ledger;
    open_books(&books, &ledger);
    books.keeper.pays_at_once = true;
    for (int i = 0; i < 100; i++) {
        ledger_charge(&ledger, ACCOUNT_RUNNING, MS);
        ledger_sight(&ledger, ACCOUNT_RUNNING, seen(THREAD_RUNNING, 1, MS, MS));
        if (i == 50)
            ledger_move(&ledger, ACCOUNT_KERNEL, ACCOUNT_RUNNABLE, 10 * MS);
    }
    ledger_close(&ledger, 0);
    assert_ms(books.paid_ns[THREAD_RUNNING][1], 90);
    assert_int_equal(books.paid_ns[THREAD_RUNNING][0] + books.paid_ns[THREAD_IN_KERNEL][0], 0);
}

TEST(a_budget_keeps_to_its_share_and_never_pauses_for_long)
{
    struct budget budget = {0};
    uint64_t now_ns = NS_PER_SECOND, spent_ns = 0;
    for (; now_ns < 11 * NS_PER_SECOND; spent_ns += NS_PER_MS / 2) {
        const uint64_t allowed_ns = budget_spend(&budget, now_ns, NS_PER_MS / 2, 0.1);
        now_ns = MAX(now_ns + NS_PER_MS, allowed_ns);
    }
    assert_in_range(spent_ns, NS_PER_SECOND, NS_PER_SECOND + BUDGET_MOST_SAVED_NS + 6 * NS_PER_MS);
    const uint64_t after_cheap_ns =
        budget_spend(&(struct budget){budget.used_ns, budget.noted_ns}, now_ns, 0, 0.1);
    assert_in_range(budget_spend(&budget, now_ns, NS_PER_MS, 0.1) - after_cheap_ns, 0,
                    NS_PER_MS + 1);
    for (int i = 0; i < 20; i++)
        budget_spend(&budget, now_ns, NS_PER_SECOND, 0.1);
    assert_int_equal(budget_spend(&budget, now_ns, NS_PER_SECOND, 0.1),
                     now_ns + BUDGET_LONGEST_PAUSE_NS);
}

TEST(one_thread_gets_more_only_while_its_pauses_would_blur_the_timeline)
{
    const struct budget small_debt = {(double)(BUDGET_MOST_SAVED_NS + NS_PER_MS)};
    const struct budget large_debt = {(double)(BUDGET_MOST_SAVED_NS + 4 * NS_PER_MS)};
    const double usual = budget_for_one_thread(&(struct budget){0}, NS_PER_MS);
    assert_true(budget_for_one_thread(&small_debt, NS_PER_MS / 10) == usual);
    assert_true(budget_for_one_thread(&large_debt, NS_PER_MS) > usual);
    assert_true(budget_for_one_thread(&large_debt, 10 * NS_PER_MS) == usual);
}

TEST(the_timer_decides_between_a_scripts_calls_and_the_stops_within_each)
{
    enum { CLOCK = 1, READ, WRITE, RARE, PERIOD = 1000 };
    struct sighting seen[] = {
        {.weight_ns = 900, .call_address = CLOCK},
        {.weight_ns = 10, .call_address = READ},
        {.weight_ns = 30, .call_address = READ},
        {.weight_ns = PERIOD, .is_fallback = true, .call_address = CLOCK},
        {.weight_ns = 80L * PERIOD, .is_fallback = true, .call_address = READ},
        {.weight_ns = 50L * PERIOD, .is_fallback = true, .call_address = WRITE},
        {.weight_ns = PERIOD, .is_fallback = true, .call_address = RARE},
    };
    const uint64_t counted[COUNT_OF(seen)] = {1, 20, 60, 0, 0, 50, 0};
    call_weights_match(seen, COUNT_OF(seen), PERIOD);
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        assert_int_equal(seen[i].is_fallback ? 0 : seen[i].weight_ns, counted[i] * PERIOD);
}

RUN_TESTS(cmocka_unit_test(a_scripts_many_stops_in_brief_calls_add_little_precision),
          cmocka_unit_test(the_timer_decides_between_a_scripts_calls_and_the_stops_within_each),
          cmocka_unit_test(a_stack_divides_only_the_state_in_which_it_was_seen),
          cmocka_unit_test(a_wait_of_known_length_gets_none_of_the_unseen_time),
          cmocka_unit_test(a_late_stack_reaches_back_to_the_start_of_its_run_and_is_paid_no_more),
          cmocka_unit_test(a_fallback_counts_only_when_there_is_nothing_better),
          cmocka_unit_test(a_scripts_time_waits_for_its_first_stop),
          cmocka_unit_test(an_unseen_thread_borrows_only_from_its_own_kind),
          cmocka_unit_test(nothing_from_before_an_exec_explains_what_follows),
          cmocka_unit_test(every_state_is_paid_what_it_was_charged),
          cmocka_unit_test(samples_that_count_at_once_give_back_what_the_kernel_never_counted),
          cmocka_unit_test(one_thread_gets_more_only_while_its_pauses_would_blur_the_timeline),
          cmocka_unit_test(a_budget_keeps_to_its_share_and_never_pauses_for_long))
