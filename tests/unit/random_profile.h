/* Seeded profiles that use every part of the model, and a text that two equal ones share. */
#pragma once

#include "profile/profile.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

static inline const char *random_name(uint64_t *seed)
{
    static const char *const names[] = {"main", "a b;c", "line\nbreak", "\033[31m", "bad\xff\xfe",
                                        "é",    "#x=y",  "</script>",   "f<int>()", ""};
    return names[random_below(seed, COUNT_OF(names))];
}

static inline void add_random_image(struct profile *profile, uint64_t *seed, uint64_t slide)
{
    char id[16];
    snprintf(id, sizeof id, "%02zx", profile->mappings.count);
    const bool has_build_id = random_below(seed, 2);
    const uint64_t bias = (random_next(seed) >> 17) + slide;
    const struct profile_mapping image = {(enum profile_mapping_kind)random_below(seed, 4),
                                          random_name(seed),
                                          has_build_id ? id : "",
                                          has_build_id ? "" : id,
                                          bias,
                                          bias + 0x10000,
                                          0,
                                          bias,
                                          random_below(seed, 4096),
                                          random_below(seed, 4096),
                                          (int64_t)random_next(seed)};
    const uint32_t mapping = profile_add_mapping(profile, &image);
    for (uint64_t offset = 1; offset < 12; offset++) {
        struct profile_line lines[3];
        const size_t count = random_below(seed, COUNT_OF(lines) + 1);
        for (size_t i = 0; i < count; i++) {
            const struct profile_function function = {random_name(seed), random_name(seed),
                                                      random_name(seed), (uint32_t)offset,
                                                      mapping,           random_below(seed, 3)};
            lines[i] = (struct profile_line){profile_intern_function(profile, &function),
                                             (uint32_t)random_below(seed, 900)};
        }
        const uint32_t location = profile_add_location(profile, mapping, bias + offset * 16);
        if (count)
            profile_set_lines(profile, location, lines, count);
    }
}

/* `slide` moves every image, as address randomisation does. */
static inline struct profile *random_profile(uint64_t seed, uint64_t slide)
{
    seed <<= 32;
    struct profile *const profile = profile_create();
    profile_add_value_type(profile, "samples", "count");
    profile_add_value_type(profile, "wall", "nanoseconds");
    profile->default_value = random_below(&seed, 2);
    profile->time_ns = (int64_t)(random_next(&seed) >> 1);
    profile->period = profile->duration_ns = (int64_t)random_below(&seed, 1000000);
    for (uint64_t i = random_below(&seed, 40); i > 0; i--)
        profile_add_property(profile, i % 3 ? "key" : "#key", "%s", random_name(&seed));
    for (uint64_t i = random_below(&seed, 20) + 1; i > 0; i--)
        add_random_image(profile, &seed, slide);
    profile_intern_marker(profile, "[truncated]");
    for (uint64_t i = random_below(&seed, 60); i > 0; i--) {
        uint32_t stack = (uint32_t)random_below(&seed, profile->stacks.count);
        for (uint64_t depth = random_below(&seed, 40); depth > 0; depth--)
            stack = profile_intern_stack(
                profile, stack, 1 + (uint32_t)random_below(&seed, profile->locations.count - 1));
        const struct profile_label labels[] = {
            {"thread", random_name(&seed)},
            {"tid", NULL, (int64_t)random_below(&seed, 4) - 1, i % 2 ? "bytes" : NULL}};
        int64_t *const values = profile_intern_sample(
            profile, stack, profile_intern_labels(profile, labels, random_below(&seed, 3)));
        values[0] += (int64_t)random_below(&seed, 100);
        values[1] += (int64_t)random_next(&seed) >> 20;
    }
    return profile;
}

static inline void describe_frame(const struct profile *profile, uint32_t id, FILE *out)
{
    const struct profile_location *const at = &profile->locations.items[id];
    const struct profile_mapping *const m = &profile->mappings.items[at->mapping];
    fprintf(out, " %" PRIx64 " in %d %s %s/%s %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64,
            at->address, m->kind, m->path, m->build_id, m->content_hash, m->start, m->limit,
            m->bias, m->text_start);
    fprintf(out, " %" PRIx64 " %" PRId64, m->text_size, m->modified);
    for (uint32_t i = 0; i < at->line_count; i++) {
        const struct profile_function *const f = &profile->functions.items[at->lines[i].function];
        fprintf(out, " [%s|%s|%s %u %" PRIx64 " %" PRIx64 " %u]", f->name, f->system_name, f->file,
                f->start_line, profile->mappings.items[f->mapping].bias, f->start,
                at->lines[i].line);
    }
}

/* Without ids, and with the values times `factor`. The caller frees it. */
static inline char *describe_profile(const struct profile *profile, int64_t factor)
{
    char *text = NULL;
    size_t size = 0;
    FILE *const out = open_memstream(&text, &size);
    fprintf(out, "%" PRId64 " %" PRId64 " %" PRId64 " %zu\n", profile->time_ns,
            profile->duration_ns, profile->period, profile->default_value);
    vector_for_each (property, &profile->properties)
        fprintf(out, "%s: %s\n", property->key, property->value);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        for (size_t column = 0; column < profile->value_types.count; column++)
            fprintf(out, "%s %" PRId64, profile->value_types.items[column].name,
                    factor * profile_sample_values(profile, i)[column]);
        vector_for_each (label, &profile->label_sets.items[sample.labels])
            fprintf(out, " %s=%s/%" PRId64 "%s", label->key, label->text ?: "(none)", label->number,
                    label->unit ?: "");
        for (uint32_t stack = sample.stack; stack; stack = profile->stacks.items[stack].caller)
            describe_frame(profile, profile->stacks.items[stack].location, out);
    }
    fclose(out);
    return text;
}

/* `actual` holds the samples of `expected`, `factor` times. */
static inline void assert_same_profile(const struct profile *actual, const struct profile *expected,
                                       int64_t factor)
{
    AUTO_FREE char *actual_text = describe_profile(actual, 1);
    AUTO_FREE char *expected_text = describe_profile(expected, factor);
    assert_string_equal(actual_text, expected_text);
}
