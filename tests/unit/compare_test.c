/* How often the gate is right, on seeded profiles with sampling noise and run-to-run noise. */
#include "profile/diff/compare.h"
#include "profile/diff/stable_names.h"
#include "profile/diff/t_distribution.h"
#include "unit.h"

#include <math.h>
#include <stdio.h>

enum { TRIALS = 500, FUNCTIONS = 40, MOST_RUNS = 5, LIMIT_PERCENT = 10 };

struct scenario {
    size_t runs;    /* a side */
    double samples; /* a run */
    double jitter;  /* the relative deviation of a whole run, and again of each function */
    size_t slowed;  /* how many of the heaviest functions take 20% longer */
};

static double uniform(uint64_t *seed)
{
    return ((double)(random_next(seed) >> 11) + 0.5) / 0x1p53;
}

static double normal(uint64_t *seed)
{
    const double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

static int64_t poisson(uint64_t *seed, double mean)
{
    if (mean > 100)
        return llround(mean + sqrt(mean) * normal(seed));
    int64_t count = 0;
    while ((mean += log(uniform(seed))) > 0)
        count++;
    return count;
}

/* Function i has a share that falls as 1/i: the first has 23%, and 23 of them are above 1%. */
static struct profile *simulate_run(const struct scenario *scenario, enum side side, uint64_t *seed)
{
    const double harmonic_sum = 4.2785;
    struct profile *const profile = profile_create();
    profile_add_value_type(profile, "samples", "count");
    const double speed = 1 + scenario->jitter * normal(seed);
    for (size_t i = 1; i <= FUNCTIONS; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%zu", i);
        const double mean = scenario->samples / harmonic_sum / (double)i * speed *
                            (1 + scenario->jitter * normal(seed)) *
                            (side == SIDE_NEW && i <= scenario->slowed ? 1.2 : 1);
        const uint32_t stack =
            profile_intern_stack(profile, 0, profile_intern_marker(profile, name));
        profile_intern_sample(profile, stack, 0)[0] = poisson(seed, mean);
    }
    return profile;
}

static double flagged_percent(struct scenario scenario)
{
    uint64_t seed = 0;
    size_t flagged = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        struct profile *profiles[SIDE_COUNT * MOST_RUNS];
        struct compare_input inputs[COUNT_OF(profiles)];
        const size_t count = SIDE_COUNT * scenario.runs;
        for (size_t i = 0; i < count; i++) {
            const enum side side = i < scenario.runs ? SIDE_OLD : SIDE_NEW;
            profiles[i] = simulate_run(&scenario, side, &seed);
            inputs[i] = (struct compare_input){profiles[i], 0, side};
        }
        CLEANUP(comparison_deinit) struct comparison comparison = {0};
        assert_no_error(comparison_init(&comparison, inputs, count, false));
        flagged += comparison_judge(&comparison, LIMIT_PERCENT) == VERDICT_GROWN;
        for (size_t i = 0; i < count; i++)
            profile_destroy(profiles[i]);
    }
    print_message("%zu a side, %.0f samples, jitter %.2f, %zu slowed: %.1f%% flagged\n",
                  scenario.runs, scenario.samples, scenario.jitter, scenario.slowed,
                  100.0 * (double)flagged / TRIALS);
    return 100.0 * (double)flagged / TRIALS;
}

TEST(slowdowns_are_flagged)
{
    assert_true(flagged_percent((struct scenario){1, 10000, 0, 1}) >= 95);
    assert_true(flagged_percent((struct scenario){1, 2000, 0, FUNCTIONS}) >= 95);
    assert_true(flagged_percent((struct scenario){5, 10000, 0.02, 1}) >= 95);
    assert_true(flagged_percent((struct scenario){5, 2000, 0.02, FUNCTIONS}) >= 95);
}

TEST(unchanged_pairs_are_not_flagged)
{
    assert_true(flagged_percent((struct scenario){1, 10000}) <= 2);
    assert_true(flagged_percent((struct scenario){1, 300}) <= 2);
    assert_true(flagged_percent((struct scenario){2, 10000, 0.05}) <= 2);
    assert_true(flagged_percent((struct scenario){5, 2000, 0.02}) <= 2);
    assert_true(flagged_percent((struct scenario){5, 10000, 0.15}) <= 2);
}

TEST(quantiles_match_closed_forms)
{
    const double tail = 0.001;
    assert_true(fabs(t_distribution_quantile(tail, 1) - 1 / tan(M_PI * tail)) < 0.01);
    assert_true(fabs(t_distribution_quantile(tail, 2) -
                     (1 - 2 * tail) / sqrt(2 * tail * (1 - tail))) < 0.001);
    assert_true(fabs(erfc(t_distribution_quantile(0.025, 200) / M_SQRT2) / 2 - 0.025) < 0.001);
}

TEST(only_compilers_suffixes_are_dropped)
{
    assert_int_equal(stable_name_length("f.part.0.cold"), 1);
    assert_int_equal(stable_name_length("f.llvm.123456"), 1);
    assert_int_equal(stable_name_length("main.partition"), strlen("main.partition"));
    assert_int_equal(stable_name_length("main.func1.2"), strlen("main.func1.2"));
    assert_int_equal(stable_name_length(""), 0);
}

RUN_TESTS(cmocka_unit_test(slowdowns_are_flagged),
          cmocka_unit_test(unchanged_pairs_are_not_flagged),
          cmocka_unit_test(quantiles_match_closed_forms),
          cmocka_unit_test(only_compilers_suffixes_are_dropped))
