#include "probe/runtime/light.h"
#include "profile/diff/latency_statistic.h"
#include "profile/merge.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/protobuf.h"
#include "profile/pprof/schema.h"
#include "random_profile.h"

static uint64_t random_length(uint64_t *seed)
{
    return random_next(seed) >> (24 + random_below(seed, 40));
}

static struct histogram histogram_of(const uint64_t *lengths, size_t count)
{
    struct histogram histogram = {.min_ns = count ? UINT64_MAX : 0};
    for (size_t i = 0; i < count; i++) {
        histogram_add_calls(&histogram, lengths[i], 1);
        histogram.min_ns = MIN(histogram.min_ns, lengths[i]);
        histogram.max_ns = MAX(histogram.max_ns, lengths[i]);
        histogram.sum_ns += lengths[i];
    }
    return histogram;
}

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

TEST(percentiles_of_merged_parts_are_those_of_the_sorted_calls)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round << 32, lengths[500];
        const size_t count = 1 + random_below(&seed, COUNT_OF(lengths));
        const size_t split = random_below(&seed, count + 1);
        for (size_t i = 0; i < count; i++)
            lengths[i] = random_length(&seed);
        CLEANUP(histogram_deinit) struct histogram sum = histogram_of(lengths, split);
        CLEANUP(histogram_deinit)
        struct histogram rest = histogram_of(lengths + split, count - split);
        histogram_merge(&sum, &rest);
        qsort(lengths, count, sizeof *lengths, compare_lengths);
        assert_int_equal(histogram_percentile(&sum, 0), lengths[0]);
        assert_int_equal(histogram_percentile(&sum, 1), lengths[count - 1]);
        for (size_t percent = 1; percent < 100; percent++) {
            const uint64_t truth = lengths[(percent * count + 99) / 100 - 1];
            assert_in_range(histogram_percentile(&sum, (double)percent / 100), truth - truth / 250,
                            truth + truth / 250);
        }
    }
}

static struct profile *random_latency(uint64_t seed)
{
    struct profile *const profile = random_profile(seed, 0);
    struct latency *const latency = &profile->latency;
    *latency = (struct latency){true, (uint32_t)random_below(&seed, 5)};
    vector_for_each (sample, &profile->samples) {
        if (!sample->stack)
            continue;
        uint64_t lengths[20];
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            lengths[i] = random_length(&seed);
        CLEANUP(histogram_deinit)
        struct histogram histogram = histogram_of(lengths, random_below(&seed, COUNT_OF(lengths)));
        histogram.is_estimated = !random_below(&seed, 4);
        histogram.is_spoiled = !random_below(&seed, 10);
        const uint32_t alone =
            profile_intern_stack(profile, 0, profile->stacks.items[sample->stack].location);
        histogram_merge(latency_intern(latency, alone, sample->labels), &histogram);
        vector_push(&latency->slow_calls, {sample->stack, sample->labels, lengths[0], lengths[1],
                                           random_below(&seed, 2), random_below(&seed, 2)});
    }
    return profile;
}

static void describe_row(const struct profile *profile, uint32_t stack, uint32_t labels, FILE *out)
{
    for (; stack; stack = profile->stacks.items[stack].caller)
        describe_frame(profile, profile->stacks.items[stack].location, out);
    vector_for_each (label, &profile->label_sets.items[labels])
        fprintf(out, " %s=%s/%" PRId64, label->key, label->text ?: "", label->number);
}

/* The caller frees it. */
static char *describe_latency(const struct profile *profile)
{
    char *text = NULL;
    size_t size = 0;
    FILE *const out = open_memstream(&text, &size);
    fprintf(out, "%d %u", profile->latency.is_measured, profile->latency.slowest_count);
    vector_for_each (entry, &profile->latency.entries) {
        const struct histogram *const h = &entry->histogram;
        describe_row(profile, entry->stack, entry->labels, out);
        fprintf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d %d", h->calls, h->min_ns,
                h->max_ns, h->sum_ns, h->is_estimated, h->is_spoiled);
        vector_for_each (bucket, &h->buckets)
            fprintf(out, " %" PRIu64 "*%" PRIu64, bucket->ns, bucket->calls);
    }
    vector_for_each (call, &profile->latency.slow_calls) {
        describe_row(profile, call->stack, call->labels, out);
        fprintf(out, " %" PRIu64 " %" PRIu64 " %d %d", call->start_ns, call->length_ns,
                call->is_unfinished, call->is_left);
    }
    fclose(out);
    return text;
}

TEST(latency_survives_a_copy_and_a_round_trip)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        AUTO_PROFILE struct profile *saved = random_latency(seed);
        AUTO_FREE char *expected = describe_latency(saved);
        profile_keep_only(&saved, &(struct merge_options){.with_latency = true});
        size_t size = 0;
        AUTO_FREE uint8_t *bytes = pprof_compress(saved, &size);
        AUTO_PROFILE struct profile *read = NULL;
        assert_no_error(pprof_decode(bytes, size, &read));
        AUTO_FREE char *actual = describe_latency(read);
        assert_string_equal(actual, expected);
    }
}

TEST(damaged_latency_is_refused_or_stays_within_its_limits)
{
    AUTO_PROFILE struct profile *saved = random_latency(3);
    AUTO_FREE uint8_t *bytes = NULL;
    size_t size = 0, refused = 0;
    pprof_encode(saved, &bytes, &size);
    struct cursor file = cursor_over(bytes, size);
    struct protobuf_field field;
    while (protobuf_next(&file, &field) && field.number != PROFILE_LATENCY)
        continue;
    assert_true(field.bytes.left > 100);
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        AUTO_FREE uint8_t *damaged = memory_copy(bytes, size);
        damaged[(size_t)(field.bytes.at - bytes) + random_below(&seed, field.bytes.left)] =
            (uint8_t)random_next(&seed);
        AUTO_PROFILE struct profile *read = NULL;
        struct error *const error = pprof_decode(damaged, size, &read);
        refused += error != NULL;
        error_destroy(error);
        if (!read)
            continue;
        vector_for_each (entry, &read->latency.entries) {
            assert_in_range(entry->stack, 1, read->stacks.count - 1);
            if (entry->histogram.calls)
                assert_in_range(histogram_percentile(&entry->histogram, 0.5),
                                entry->histogram.min_ns, entry->histogram.max_ns);
        }
    }
    assert_in_range(refused, 1, 299);
}

TEST(diff_counts_on_no_more_timed_calls_than_a_light_run_samples)
{
    const struct histogram of_one_sample = {.calls = 1 + SKIPPED_PER_SAMPLED, .is_estimated = true};
    assert_true(latency_timed_calls(&of_one_sample) <= 1);
}

RUN_TESTS(cmocka_unit_test(percentiles_of_merged_parts_are_those_of_the_sorted_calls),
          cmocka_unit_test(latency_survives_a_copy_and_a_round_trip),
          cmocka_unit_test(damaged_latency_is_refused_or_stays_within_its_limits),
          cmocka_unit_test(diff_counts_on_no_more_timed_calls_than_a_light_run_samples))
