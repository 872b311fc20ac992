#include "base/text.h"
#include "profile/import/folded.h"
#include "unit.h"

#include <inttypes.h>

enum { ROUNDS = 2000, MOST_LINES = 12, MOST_DEPTH = 5 };

/* Some are the start of another, and one ends as a count does. */
static const char *const names[] = {
    "a", "ab", "a b", "f(int, char)", "#private", "caf\xc3\xa9", "\xf0\x9f\x94\xa5", "Thread 7"};

struct line {
    size_t frames[MOST_DEPTH], depth;
    uint64_t count;
};

static bool has_stack(const struct profile *profile, uint32_t stack, const struct line *line)
{
    for (size_t i = line->depth; i--; stack = profile->stacks.items[stack].caller) {
        const struct profile_location *const location =
            &profile->locations.items[profile->stacks.items[stack].location];
        if (!stack || !text_equal(profile->functions.items[location->lines[0].function].name,
                                  names[line->frames[i]]))
            return false;
    }
    return !stack;
}

static void assert_holds(const struct profile *profile, const struct line *lines, size_t count)
{
    uint64_t total = 0;
    for (const struct line *line = lines; line < lines + count; line++) {
        uint64_t expected = 0, found = 0;
        for (const struct line *other = lines; other < lines + count; other++)
            if (other->depth == line->depth &&
                !memcmp(other->frames, line->frames, sizeof line->frames))
                expected += other->count;
        for (size_t i = 0; i < profile->samples.count; i++)
            if (has_stack(profile, profile->samples.items[i].stack, line))
                found += (uint64_t)*profile_sample_values(profile, i);
        assert_int_equal(found, expected);
        total += line->count;
    }
    assert_int_equal(profile_total(profile, 0), total);
}

#define PICK(seed, ...) \
    ({ \
        const char *const choices[] = {__VA_ARGS__}; \
        choices[random_below(seed, COUNT_OF(choices))]; \
    })

static void write_untidily(FILE *stream, const struct line *lines, size_t count, uint64_t *seed)
{
    fputs(PICK(seed, "", "\xef\xbb\xbf"), stream);
    for (size_t i = 0; i < count; i++) {
        const char *const line_end = PICK(seed, "\n", "\r\n", "\r");
        if (!random_below(seed, 4))
            fprintf(stream, "%s%s", PICK(seed, "", " \t", "# run 3", "#note"), line_end);
        for (size_t j = 0; j < lines[i].depth; j++)
            fprintf(stream, "%s%s%s", j ? PICK(seed, ";", ";", "; ", ";;") : "",
                    names[lines[i].frames[j]], PICK(seed, "", "", "_[j]", "_[k]"));
        fprintf(stream, "%s%" PRIu64 "%s%s", PICK(seed, " ", "\t", "   "), lines[i].count,
                PICK(seed, "", " ", ".0", "e0"),
                i + 1 < count ? line_end : PICK(seed, "", line_end));
    }
}

TEST(a_file_means_the_same_however_it_was_saved)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round << 32;
        /* If every line ended in two numbers, it would be a differential file. */
        struct line lines[MOST_LINES] = {{.depth = 1, .count = 1}};
        const size_t count = 1 + random_below(&seed, MOST_LINES);
        for (size_t i = 1; i < count; i++) {
            lines[i].depth = 1 + random_below(&seed, MOST_DEPTH);
            lines[i].count = random_below(&seed, 1000);
            for (size_t j = 0; j < lines[i].depth; j++)
                lines[i].frames[j] = j < lines[i - 1].depth && random_below(&seed, 3)
                                         ? lines[i - 1].frames[j]
                                         : random_below(&seed, COUNT_OF(names));
        }
        AUTO_FREE char *text = NULL;
        size_t size = 0;
        FILE *const stream = open_memstream(&text, &size);
        write_untidily(stream, lines, count, &seed);
        fclose(stream);
        assert_true(folded_is_likely((const uint8_t *)text, size, true));
        assert_true(folded_is_likely((const uint8_t *)text, random_below(&seed, size), false));
        AUTO_PROFILE struct profile *profile = NULL;
        assert_no_error(folded_decode((const uint8_t *)text, size, &profile));
        assert_holds(profile, lines, count);
    }
}

TEST(any_text_is_read_or_refused)
{
    static const char alphabet[] = "a;; \t\n\n\r#0123.e-_[k]\xff\xfe";
    size_t accepted = 0;
    for (uint64_t seed = 0, round = 0; round < 10 * (uint64_t)ROUNDS; round++) {
        const size_t size = 1 + random_below(&seed, 12);
        AUTO_FREE uint8_t *bytes = memory_zeroed(size, 1);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)alphabet[random_below(&seed, sizeof alphabet)];
        AUTO_PROFILE struct profile *profile = NULL;
        struct error *const error = folded_decode(bytes, size, &profile);
        assert_true(error ? *error->message : profile_total(profile, 0) >= 0);
        accepted += !error;
        error_destroy(error);
    }
    assert_true(accepted > 0);
}

RUN_TESTS(cmocka_unit_test(a_file_means_the_same_however_it_was_saved),
          cmocka_unit_test(any_text_is_read_or_refused))
