/* The books of `profkit heap` and the blocks of `dprof --heap`, beside plain arrays. */
#include "unit.h"

#include "base/clock.h"
#include "collect/dprof/block_finder.h"
#include "collect/dprof/block_history.h"
#include "collect/heap/books.h"
#include "profile/columns_and_labels.h"
#include "profile/heap_keys.h"

#include <math.h>

enum { SITES = 5, SLOTS = 200, EVERY = 512 * 1024, PID = 7 };

struct fixture {
    struct profile *profile;
    struct heap_books books;
    struct heap_account account;
    uint32_t stacks[SITES];
};

static void begin(struct fixture *fixture, uint64_t every)
{
    *fixture = (struct fixture){profile_create(), .account.owner = {PID}};
    heap_books_init(&fixture->books, fixture->profile, every);
    const uint32_t location = profile_intern_marker(fixture->profile, "site");
    for (uint32_t i = 0, stack = 0; i < SITES; i++)
        fixture->stacks[i] = stack = profile_intern_stack(fixture->profile, stack, location);
}

static void finish(struct fixture *fixture)
{
    heap_books_close(&fixture->books, &fixture->account, ACCOUNT_LASTS);
    heap_books_finish(&fixture->books);
}

static int64_t value_of(const struct fixture *fixture, size_t site, enum heap_metric metric)
{
    int64_t sum = 0;
    for (size_t i = 0; i < fixture->profile->samples.count; i++)
        if (fixture->profile->samples.items[i].stack == fixture->stacks[site])
            sum += profile_sample_values(fixture->profile, i)[metric];
    return sum;
}

static double held_in_history(const struct fixture *fixture, size_t site)
{
    double sum = 0;
    vector_for_each (change, &fixture->profile->heap.changes)
        sum += change->stack == fixture->stacks[site] ? change->amounts.held_bytes : 0;
    return sum;
}

struct plain_books {
    struct live_block slots[SLOTS];
    int64_t allocated[SITES], held[SITES], at_peak[SITES], total, peak;
};

static void change_plainly(struct plain_books *plain, struct live_block block, int64_t sign)
{
    plain->allocated[block.site] += sign > 0 ? (int64_t)block.size : 0;
    plain->held[block.site] += sign * (int64_t)block.size;
    plain->total += sign * (int64_t)block.size;
    if (plain->total <= plain->peak)
        return;
    plain->peak = plain->total;
    memcpy(plain->at_peak, plain->held, sizeof plain->held);
}

/* Some frees are of nothing, some go unseen, and some sizes are beyond 32 bits. */
static void act_at_random(struct fixture *fixture, struct plain_books *plain, uint64_t *seed)
{
    const uint64_t slot = random_below(seed, SLOTS), address = 16 * (slot + 1);
    struct live_block *const block = &plain->slots[slot];
    change_plainly(plain, *block, -1);
    *block = (struct live_block){0};
    if (random_below(seed, 2)) {
        heap_books_free(&fixture->books, &fixture->account, address);
        return;
    }
    *block = (struct live_block){address, random_below(seed, UINT64_C(2) << random_below(seed, 35)),
                                 (uint32_t)random_below(seed, SITES)};
    change_plainly(plain, *block, 1);
    heap_books_allocate(&fixture->books, &fixture->account,
                        (struct block_origin){fixture->stacks[block->site]}, address, block->size);
}

TEST(exact_books_are_those_of_plain_arrays)
{
    for (uint64_t round = 0, seed = 1; round < 20; round++) {
        struct fixture fixture;
        struct plain_books plain = {0};
        begin(&fixture, 1);
        for (uint64_t ms = 0; ms < 3000; ms++) {
            heap_books_advance(&fixture.books, ms * NS_PER_MS);
            act_at_random(&fixture, &plain, &seed);
        }
        finish(&fixture);
        for (size_t site = 0; site < SITES; site++) {
            assert_int_equal(value_of(&fixture, site, HEAP_ALLOC_SPACE), plain.allocated[site]);
            assert_int_equal(value_of(&fixture, site, HEAP_INUSE_SPACE), plain.held[site]);
            assert_int_equal(value_of(&fixture, site, HEAP_PEAK_SPACE), plain.at_peak[site]);
            assert_int_equal(llround(held_in_history(&fixture, site)), plain.held[site]);
        }
        assert_true(fixture.profile->heap.steps.count <= HEAP_MOST_STEPS + 1);
        profile_destroy(fixture.profile);
    }
}

static bool is_sampled(uint64_t *seed, uint64_t size)
{
    return (double)random_next(seed) < -expm1(-(double)size / EVERY) * 0x1p64;
}

TEST(weights_are_unbiased_and_leave_nothing_behind)
{
    static const uint64_t SIZES[SITES] = {4000, 100000, EVERY, 3 * EVERY, 100 * EVERY};
    const uint64_t total = UINT64_C(20) << 30;
    struct fixture fixture;
    uint64_t seed = 1, address = 0;
    begin(&fixture, EVERY);
    for (size_t site = 0; site < SITES; site++)
        for (uint64_t taken = 0; taken < total; taken += SIZES[site])
            if (is_sampled(&seed, SIZES[site]))
                heap_books_allocate(&fixture.books, &fixture.account,
                                    (struct block_origin){fixture.stacks[site]}, ++address,
                                    SIZES[site] + random_below(&seed, 2));
    while (address)
        heap_books_free(&fixture.books, &fixture.account, address--);
    finish(&fixture);
    for (size_t site = 0; site < SITES; site++) {
        assert_in_range(value_of(&fixture, site, HEAP_ALLOC_SPACE), total / 50 * 49,
                        total / 50 * 51);
        assert_in_range(value_of(&fixture, site, HEAP_ALLOC_OBJECTS), total / SIZES[site] * 49 / 50,
                        total / SIZES[site] * 51 / 50);
        assert_int_equal(value_of(&fixture, site, HEAP_INUSE_SPACE), 0);
        assert_int_equal(value_of(&fixture, site, HEAP_INUSE_OBJECTS), 0);
    }
    profile_destroy(fixture.profile);
}

TEST(the_names_of_threads_are_bounded)
{
    struct fixture fixture;
    begin(&fixture, 1);
    for (uint64_t i = 0; i < UINT64_C(4) * MOST_THREAD_NAMES; i++) {
        AUTO_FREE char *name = string_format("request %d", (int)i / 2);
        const struct block_origin origin = {fixture.stacks[0],
                                            heap_books_thread(&fixture.books, name)};
        heap_books_allocate(&fixture.books, &fixture.account, origin, i, 1);
    }
    finish(&fixture);
    const struct profile *const profile = fixture.profile;
    assert_int_equal(profile->samples.count, MOST_THREAD_NAMES + 1);
    assert_string_equal(profile_thread_name(profile, vector_last(&profile->samples).labels),
                        OTHER_THREADS);
    assert_int_equal(profile_sample_values(profile, MOST_THREAD_NAMES)[HEAP_ALLOC_OBJECTS],
                     2 * MOST_THREAD_NAMES);
    profile_destroy(fixture.profile);
}

TEST(mappings_are_cut_page_by_page)
{
    struct live_mappings mappings = {0};
    uint32_t pages[SLOTS] = {0};
    for (uint64_t seed = 1, round = 1; round < 5000; round++) {
        const uint64_t start = random_below(&seed, SLOTS);
        const uint64_t end = start + random_below(&seed, MIN(SLOTS - start, 30) + 1);
        const uint32_t site = random_below(&seed, 2) ? (uint32_t)round : 0;
        bool had_any = false;
        for (uint64_t page = start; page < end; page++) {
            had_any |= pages[page] != 0;
            pages[page] = site;
        }
        if (site)
            live_mappings_put(&mappings, (struct live_mapping){start, end, site}, NULL, NULL);
        else
            assert_int_equal(live_mappings_remove(&mappings, start, end, NULL, NULL), had_any);
        for (uint64_t page = 0; page < SLOTS; page++) {
            const struct live_mapping *const found = live_mappings_find(&mappings, page);
            assert_int_equal(found ? found->site : 0, pages[page]);
        }
    }
    vector_deinit(&mappings);
}

static void assert_finds(const struct block_finder *finder, uint64_t address, uint32_t site)
{
    struct live_block found;
    assert_int_equal(block_finder_find(finder, address, &found) ? found.site : 0, site);
}

TEST(a_block_is_found_from_any_of_its_bytes)
{
    struct block_finder finder = {0};
    struct live_block blocks[10 * SLOTS];
    uint64_t seed = 1, address = 1;
    for (uint32_t i = 0; i < COUNT_OF(blocks); i++) {
        const uint64_t size = 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 36));
        blocks[i] = (struct live_block){address, size, i + 1};
        block_finder_add(&finder, blocks[i]);
        address += size;
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i += 3)
        block_finder_remove(&finder, blocks[i].address);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        const uint32_t site = i % 3 ? blocks[i].site : 0;
        assert_finds(&finder, blocks[i].address, site);
        assert_finds(&finder, blocks[i].address + random_below(&seed, blocks[i].size), site);
        assert_finds(&finder, blocks[i].address + blocks[i].size - 1, site);
    }
    assert_finds(&finder, address, 0);
    block_finder_deinit(&finder);
}

TEST(a_reused_address_has_the_owner_of_its_moment)
{
    static const struct block_news NEWS[] = {
        {10, 0x1000, 64, PID, 1, NEWS_ALLOCATED}, {20, PID, 0, PID + 1, 0, NEWS_FORKED},
        {30, 0x1000, 0, PID, 0, NEWS_FREED},      {40, 0x1000, 64, PID, 2, NEWS_ALLOCATED},
        {50, 0, 0, PID, 0, NEWS_ENDED},
    };
    static const struct {
        uint64_t time_ns;
        pid_t pid;
        uint32_t stack;
    } QUESTIONS[] = {{5, PID, 0},  {15, PID, 1},     {35, PID, 0},
                     {45, PID, 2}, {45, PID + 1, 1}, {25, PID, 0} /* too late to tell */,
                     {55, PID, 0}};
    struct block_history history = {0};
    for (size_t i = 0; i < COUNT_OF(NEWS); i++)
        block_history_tell(&history, NEWS[i]);
    block_history_publish(&history, 60);
    assert_int_equal(block_history_fetch(&history), 60);
    for (size_t i = 0; i < COUNT_OF(QUESTIONS); i++)
        assert_int_equal(
            block_history_find(&history, QUESTIONS[i].pid, 0x1008, QUESTIONS[i].time_ns).stack,
            QUESTIONS[i].stack);
    block_history_deinit(&history);
}

RUN_TESTS(cmocka_unit_test(exact_books_are_those_of_plain_arrays),
          cmocka_unit_test(weights_are_unbiased_and_leave_nothing_behind),
          cmocka_unit_test(the_names_of_threads_are_bounded),
          cmocka_unit_test(mappings_are_cut_page_by_page),
          cmocka_unit_test(a_block_is_found_from_any_of_its_bytes),
          cmocka_unit_test(a_reused_address_has_the_owner_of_its_moment))
