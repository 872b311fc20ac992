#include "base/gzip.h"
#include "profile/merge.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/screen.h"
#include "random_profile.h"

static void assert_refused(const uint8_t *bytes, size_t size, const char *reason)
{
    struct profile *profile = NULL;
    struct error *const error = pprof_decode(bytes, size, &profile);
    assert_non_null(error);
    if (!strstr(error->message, reason))
        fail_msg("expected '%s' in '%s'", reason, error->message);
    error_destroy(error);
}

static uint8_t *compressed(const struct profile *profile, size_t *size)
{
    char *bytes = NULL;
    FILE *const stream = open_memstream(&bytes, size);
    pprof_write(profile, stream);
    fclose(stream);
    return (uint8_t *)bytes;
}

TEST(the_whole_model_survives_a_round_trip)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        AUTO_PROFILE struct profile *saved = random_profile(seed, 0);
        size_t size = 0;
        AUTO_FREE uint8_t *bytes = compressed(saved, &size);
        AUTO_PROFILE struct profile *loaded = NULL;
        assert_no_error(pprof_decode(bytes, size, &loaded));
        assert_same_profile(loaded, saved, 1);
        assert_int_equal(profile_intern_marker(loaded, "[truncated]"),
                         profile_intern_marker(saved, "[truncated]"));
    }
}

TEST(a_file_cut_anywhere_is_refused)
{
    AUTO_PROFILE struct profile *profile = random_profile(3, 0);
    size_t size = 0;
    AUTO_FREE uint8_t *packed = compressed(profile, &size);
    for (size_t cut = 2; cut < size; cut += 1 + (size - cut) / 100)
        assert_refused(packed, cut, "truncated");
    AUTO_FREE uint8_t *plain = NULL;
    pprof_encode(profile, &plain, &size);
    for (size_t cut = 8; cut < size; cut += 1 + (size - cut) / 500)
        assert_refused(plain, cut, "truncated");
}

TEST(a_damaged_file_is_refused_or_gives_a_sound_profile)
{
    for (uint64_t seed = 0, round = 0; round < 1500; round++) {
        AUTO_PROFILE struct profile *profile = random_profile(round % 8, 0);
        AUTO_FREE uint8_t *bytes = NULL;
        size_t size = 0;
        pprof_encode(profile, &bytes, &size);
        for (uint64_t i = random_below(&seed, 3) + 1; i > 0; i--)
            bytes[random_below(&seed, size)] = (uint8_t)random_next(&seed);
        AUTO_PROFILE struct profile *loaded = NULL, *again = NULL;
        struct error *const error = pprof_decode(bytes, size, &loaded);
        error_destroy(error);
        if (!loaded)
            continue;
        free(bytes);
        pprof_encode(loaded, &bytes, &size);
        assert_no_error(pprof_decode(bytes, size, &again));
        assert_int_equal(profile_total(again, 0), profile_total(loaded, 0));
    }
}

TEST(the_screen_passes_every_start_of_a_profile_and_no_noise)
{
    for (uint64_t round = 0, seed = 5; round < 100; round++) {
        AUTO_PROFILE struct profile *profile = random_profile(round, 0);
        AUTO_FREE uint8_t *bytes = NULL;
        size_t size = 0;
        pprof_encode(profile, &bytes, &size);
        struct pprof_screen screen = {0};
        for (size_t cut = 0; cut <= size; cut += 1 + random_below(&seed, 50))
            assert_no_error(pprof_screen_run(&screen, bytes, cut));
        assert_true(screen.counts[PROFILE_SAMPLE] == profile->samples.count);

        AUTO_FREE uint8_t *noise = memory_zeroed(INTAKE_FIRST_CHECK, 1);
        for (size_t i = 0; i < INTAKE_FIRST_CHECK; i++)
            noise[i] = (uint8_t)(random_next(&seed) & 0x7f);
        struct error *const error =
            pprof_screen_run(&(struct pprof_screen){0}, noise, INTAKE_FIRST_CHECK);
        assert_non_null(error);
        error_destroy(error);
    }
}

TEST(a_newer_format_is_refused)
{
    AUTO_PROFILE struct profile *profile = random_profile(1, 0);
    AUTO_FREE uint8_t *bytes = NULL;
    size_t size = 0;
    pprof_encode(profile, &bytes, &size);
    ((char *)memmem(bytes, size, "format=1", 8))[7] = '2';
    assert_refused(bytes, size, "format version 2");
}

TEST(expansion_stops_at_the_limit)
{
    AUTO_PROFILE struct profile *profile = random_profile(1, 0);
    size_t size = 0, plain_size = 0;
    AUTO_FREE uint8_t *bytes = compressed(profile, &size), *plain = NULL;
    assert_no_error(gzip_expand(bytes, size, PPROF_MOST_BYTES, NULL, &plain, &plain_size));
    free(TAKE(plain));
    struct error *const error = gzip_expand(bytes, size, plain_size - 1, NULL, &plain, &plain_size);
    assert_non_null(strstr(error->message, "too large"));
    error_destroy(error);
    assert_no_error(gzip_expand(bytes, size, plain_size, NULL, &plain, &plain_size));
}

TEST(joined_files_expand_to_all_their_parts)
{
    size_t size = 0, plain_size = 0;
    AUTO_FREE uint8_t *part = gzip_compress((const uint8_t *)"abc", 3, &size), *plain = NULL;
    AUTO_FREE uint8_t *joined = memory_zeroed(2, size);
    memcpy(joined, part, size);
    memcpy(joined + size, part, size);
    assert_no_error(gzip_expand(joined, 2 * size, PPROF_MOST_BYTES, NULL, &plain, &plain_size));
    assert_int_equal(plain_size, 6);
    assert_memory_equal(plain, "abcabc", 6);
}

TEST(merging_lines_up_images_at_other_addresses)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        AUTO_PROFILE struct profile *first = random_profile(seed, 0);
        AUTO_PROFILE struct profile *moved = random_profile(seed, 0x7000);
        AUTO_PROFILE struct profile *sum = profile_create();
        CLEANUP(profile_merger_cleanup) struct profile_merger *merger = profile_merger_create(sum);
        assert_no_error(profile_merger_add(merger, first, NULL));
        assert_no_error(profile_merger_add(merger, moved, NULL));
        profile_copy_header(sum, first);
        assert_same_profile(sum, first, 2);
    }
}

TEST(merging_appends_new_columns_and_labels)
{
    AUTO_PROFILE struct profile *sum = random_profile(2, 0);
    const int64_t wall = profile_total(sum, 1);
    AUTO_PROFILE struct profile *other = profile_create();
    profile_add_value_type(other, "misses", "count");
    profile_intern_sample(other, 0, 0)[0] = 7;
    CLEANUP(profile_merger_cleanup) struct profile_merger *merger = profile_merger_create(sum);
    const struct profile_label epoch = {"epoch", "one"};
    assert_no_error(profile_merger_add(merger, other, &(struct merge_options){&epoch, 1}));
    assert_int_equal(profile_total(sum, 1), wall);
    assert_int_equal(profile_total(sum, 2), 7);
    assert_string_equal(profile_label_text(sum, vector_last(&sum->samples).labels, "epoch"), "one");
}

RUN_TESTS(cmocka_unit_test(the_whole_model_survives_a_round_trip),
          cmocka_unit_test(a_file_cut_anywhere_is_refused),
          cmocka_unit_test(a_damaged_file_is_refused_or_gives_a_sound_profile),
          cmocka_unit_test(the_screen_passes_every_start_of_a_profile_and_no_noise),
          cmocka_unit_test(a_newer_format_is_refused),
          cmocka_unit_test(expansion_stops_at_the_limit),
          cmocka_unit_test(joined_files_expand_to_all_their_parts),
          cmocka_unit_test(merging_lines_up_images_at_other_addresses),
          cmocka_unit_test(merging_appends_new_columns_and_labels))
