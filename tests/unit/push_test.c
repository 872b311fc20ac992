#include "base/clock.h"
#include "base/text.h"
#include "profile/keys.h"
#include "push/pyroscope.h"
#include "push/queue.h"
#include "push/series.h"
#include "unit.h"

#define HOUR_NS (3600 * NS_PER_SECOND)

struct simulation {
    struct push_queue queue;
    uint64_t now_ns;
    size_t posts, outcomes[PUSH_TO_RETRY + 1];
    struct http_reply to_good, to_bad; /* by the request's body */
    uint64_t seed;                     /* if not 0, four in five of the good get `to_bad` too */
};

static const struct http_reply ACCEPTED = {200, true};

static void run_for(struct simulation *run, uint64_t ns)
{
    const uint64_t end_ns = run->now_ns + ns;
    while (run->now_ns < end_ns) {
        uint64_t due_ns = 0;
        const char *const body = push_queue_start(&run->queue, run->now_ns, &due_ns);
        if (!body) {
            run->now_ns = MIN(due_ns, end_ns);
            continue;
        }
        run->posts++;
        const bool fails = text_equal(body, "bad") || (run->seed && random_below(&run->seed, 5));
        const struct http_reply *const reply = fails ? &run->to_bad : &run->to_good;
        run->outcomes[push_queue_finish(&run->queue, reply, ++run->now_ns)]++;
    }
}

static void add(struct simulation *run, const char *body)
{
    assert_int_equal(push_queue_add(&run->queue, string_copy(body), run->now_ns), 0);
}

TEST(good_requests_arrive_within_seconds_among_bad_ones)
{
    static const struct http_reply failures[] = {{500, true}, {429, true}, {0, true}};
    for (uint64_t round = 0, seed = 1; round < 30; round++) {
        struct simulation run = {{1 << 20}, .to_good = ACCEPTED, .to_bad = failures[round % 3]};
        for (size_t good = 1; good <= 100; good++) {
            for (uint64_t bad = random_below(&seed, 3); bad; bad--)
                add(&run, "bad");
            add(&run, "good");
            run_for(&run, 2 * NS_PER_SECOND);
            assert_int_equal(run.outcomes[PUSH_ACCEPTED], good);
        }
        push_queue_deinit(&run.queue);
    }
}

TEST(a_request_that_always_fails_is_seldom_tried_and_given_up_after_an_hour)
{
    struct simulation run = {{1 << 20}, .to_good = ACCEPTED, .to_bad = {500, true}};
    add(&run, "bad");
    for (size_t minute = 0; minute < 62; minute++) {
        assert_true(minute > 60 || !run.outcomes[PUSH_REFUSED]);
        add(&run, "good");
        run_for(&run, 60 * NS_PER_SECOND);
    }
    assert_int_equal(run.outcomes[PUSH_REFUSED], 1);
    assert_in_range(run.outcomes[PUSH_TO_RETRY], 60, 130);
    push_queue_deinit(&run.queue);
}

TEST(a_server_that_mostly_fails_gets_everything)
{
    struct simulation run = {{1 << 20}, .to_good = ACCEPTED, .to_bad = {503, true}, .seed = 1};
    for (size_t i = 0; i < 60; i++)
        add(&run, "good");
    run_for(&run, HOUR_NS);
    assert_int_equal(run.outcomes[PUSH_ACCEPTED], 60);
    push_queue_deinit(&run.queue);
}

TEST(at_the_end_each_gets_a_try_whatever_is_asked_of_another)
{
    struct simulation run = {{1 << 20}, .to_good = {500, true}, .to_bad = {429, true, 300}};
    add(&run, "good");
    add(&run, "bad");
    add(&run, "good");
    run_for(&run, 60 * NS_PER_SECOND);
    run.to_good = ACCEPTED;
    assert_false(push_queue_hurry(&run.queue));
    run_for(&run, NS_PER_SECOND);
    assert_int_equal(run.outcomes[PUSH_ACCEPTED], 2);
    push_queue_deinit(&run.queue);
}

TEST(a_server_in_trouble_is_spared_and_then_gets_everything)
{
    static const struct {
        struct http_reply reply;
        size_t most_posts;
    } troubles[] = {
        {{0, false}, 130}, {{503, true}, 60 * PUSH_PROMPT_TRIES + 130}, {{429, true, 300}, 14}};
    for (size_t i = 0; i < COUNT_OF(troubles); i++) {
        struct simulation run = {{1 << 20}, .to_good = troubles[i].reply};
        for (size_t minute = 0; minute < 60; minute++) {
            add(&run, "good");
            run_for(&run, 60 * NS_PER_SECOND);
        }
        assert_in_range(run.posts, 1, troubles[i].most_posts);
        run.to_good = ACCEPTED;
        run_for(&run, 301 * NS_PER_SECOND);
        assert_int_equal(run.outcomes[PUSH_ACCEPTED], 60);
        push_queue_deinit(&run.queue);
    }
}

/* The labels with which samples of the process "p" in this cgroup are pushed. */
static size_t labels_kept(struct series_budget *budget, const char *cgroup, int64_t samples,
                          uint64_t now_ns)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    profile_add_value_type(profile, "samples", "count");
    const struct profile_label labels[] = {{LABEL_PROCESS, "p"}, {"cgroup", cgroup}};
    profile_intern_sample(profile, 0, profile_intern_labels(profile, labels, 2))[0] = samples;
    series_budget_apply(budget, profile, now_ns);
    const uint32_t kept = profile->samples.items[0].labels;
    const char *const text = profile_label_text(profile, kept, "cgroup");
    assert_string_equal(profile_label_text(profile, kept, LABEL_PROCESS), "p");
    assert_true(strlen(text) <= PYROSCOPE_LONGEST_LABEL && (!*text || text_utf8_length(text)));
    return profile->label_sets.items[kept].count;
}

TEST(cgroups_that_come_and_go_cost_only_their_own_label_and_only_for_a_time)
{
    struct series_budget budget = {9};
    for (size_t i = 0; i < 100; i++) {
        AUTO_FREE char *cgroup = string_format("/job%zu", i);
        assert_int_equal(labels_kept(&budget, cgroup, 1, i), i < 6 ? 2 : 1);
    }
    assert_int_equal(labels_kept(&budget, "/job0", 1, 100), 2);
    assert_int_equal(labels_kept(&budget, "/heavy", 1000, 100), 2);
    assert_int_equal(labels_kept(&budget, "/job99", 1, HOUR_NS), 2);
    char long_path[4002] = {0};
    for (size_t i = 0; i < 4000; i++)
        long_path[i] = i % 2 ? '\xa9' : '\xc3';
    long_path[4000] = 'x';
    assert_int_equal(labels_kept(&budget, long_path, 1, HOUR_NS), 2);
    series_budget_deinit(&budget);
}

RUN_TESTS(cmocka_unit_test(good_requests_arrive_within_seconds_among_bad_ones),
          cmocka_unit_test(a_request_that_always_fails_is_seldom_tried_and_given_up_after_an_hour),
          cmocka_unit_test(a_server_that_mostly_fails_gets_everything),
          cmocka_unit_test(at_the_end_each_gets_a_try_whatever_is_asked_of_another),
          cmocka_unit_test(a_server_in_trouble_is_spared_and_then_gets_everything),
          cmocka_unit_test(cgroups_that_come_and_go_cost_only_their_own_label_and_only_for_a_time))
