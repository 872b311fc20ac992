#include "profile/memory_view.h"
#include "report/html/page.h"

#include <inttypes.h>

/* As text: JavaScript's numbers do not hold every address. */
static void write_address(struct json *json, const char *key, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    json_text(json, key, text);
}

/* The page adds these up itself, so that its counts follow the filters and the zoom. */
struct accesses {
    const struct profile *profile;
    VECTOR(size_t) samples;     /* those that have an address */
    VECTOR(const char *) names; /* of objects and fields */
    struct map positions;       /* interned name -> 1 + its index in `names` */
};

static void accesses_init(struct accesses *accesses, const struct profile *profile)
{
    *accesses = (struct accesses){profile};
    size_t samples = 0, reads = 0, writes = 0;
    if (!profile_find_value_type(profile, VALUE_SAMPLES, &samples) ||
        !profile_find_value_type(profile, VALUE_READS, &reads) ||
        !profile_find_value_type(profile, VALUE_WRITES, &writes))
        return;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *const values = profile_sample_values(profile, i);
        if (values[reads] || values[writes])
            vector_push(&accesses->samples, i);
    }
}

static void accesses_deinit(struct accesses *accesses)
{
    vector_deinit(&accesses->samples);
    vector_deinit(&accesses->names);
    map_deinit(&accesses->positions);
}

static const struct profile_sample *sample_of(const struct accesses *accesses, size_t index)
{
    return &accesses->profile->samples.items[accesses->samples.items[index]];
}

static int64_t number_of(const struct accesses *accesses, size_t index, const char *label)
{
    return profile_label_number(accesses->profile, sample_of(accesses, index)->labels, label);
}

static size_t intern_name(struct accesses *accesses, size_t index, const char *label)
{
    const char *const name =
        profile_label_text(accesses->profile, sample_of(accesses, index)->labels, label);
    struct map_entry *const entry = map_insert(&accesses->positions, *name ? (uintptr_t)name : 0);
    if (!entry->value) {
        vector_push(&accesses->names, name);
        entry->value = accesses->names.count;
    }
    return entry->value - 1;
}

static void write_addresses(struct json *json, const char *key, const struct accesses *accesses,
                            const char *label)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < accesses->samples.count; i++)
        write_address(json, NULL, (uint64_t)number_of(accesses, i, label));
    json_close(json, ']');
}

static void write_accesses(struct json *json, const struct profile *profile,
                           const struct html_frames *frames)
{
    CLEANUP(accesses_deinit) struct accesses accesses;
    accesses_init(&accesses, profile);
    const size_t count = accesses.samples.count;
    json_open(json, "accesses", '{');
    json_integers(json, "sample", 0, count, accesses.samples.items[i]);
    write_addresses(json, "address", &accesses, LABEL_ADDRESS);
    write_addresses(json, "objectStart", &accesses, LABEL_OBJECT_START);
    json_integers(json, "object", 0, count, intern_name(&accesses, i, LABEL_OBJECT));
    json_integers(json, "field", 0, count, intern_name(&accesses, i, LABEL_FIELD));
    json_integers(json, "thread", 0, count, number_of(&accesses, i, LABEL_THREAD_NUMBER));
    json_integers(
        json, "site", 0, count,
        frames->site_of_location[profile->stacks.items[sample_of(&accesses, i)->stack].location]);
    json_close(json, '}');
    json_open(json, "names", '[');
    for (size_t i = 0; i < accesses.names.count; i++)
        json_text(json, NULL, accesses.names.items[i]);
    json_close(json, ']');
}

static void write_use(struct json *json, const struct memory_line_use *use,
                      const struct html_frames *frames)
{
    AUTO_FREE char *place = memory_object_name(use->object, use->object_offset);
    json_open(json, NULL, '{');
    json_integer(json, "thread", use->thread);
    json_integer(json, "offset", use->offset);
    json_integer(json, "size", use->size);
    json_boolean(json, "reads", use->reads);
    json_boolean(json, "writes", use->writes);
    json_integer(json, "samples", use->samples);
    json_text(json, "object", use->object);
    json_text(json, "place", place);
    json_text(json, "field", use->field);
    json_integer(json, "site", frames->site_of_location[use->location]);
    json_close(json, '}');
}

static void write_shared_lines(struct json *json, const struct memory_view *view,
                               const struct html_frames *frames)
{
    json_open(json, "sharedLines", '[');
    vector_for_each (line, &view->shared_lines) {
        json_open(json, NULL, '{');
        write_address(json, "address", line->address);
        json_integer(json, "samples", line->samples);
        json_integer(json, "interleavings", line->interleavings);
        json_open(json, "uses", '[');
        vector_for_each (use, &line->uses)
            write_use(json, use, frames);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void html_write_memory(struct json *json, const struct profile *profile,
                       const struct html_frames *frames)
{
    CLEANUP(memory_view_deinit) struct memory_view view;
    memory_view_init(&view, profile);
    json_open(json, "memory", '{');
    json_integer(json, "bucketSize", (int64_t)view.bucket_size);
    json_integer(json, "lineSize", CACHE_LINE_SIZE);
    json_open(json, "outcomes", '[');
    vector_for_each (outcome, &view.outcomes) {
        json_open(json, NULL, '{');
        json_text(json, "found", outcome->found);
        json_boolean(json, "hasAddress", outcome->has_address);
        json_boolean(json, "isLost", outcome->is_lost);
        json_integer(json, "samples", outcome->samples);
        json_close(json, '}');
    }
    json_close(json, ']');
    write_accesses(json, profile, frames);
    write_shared_lines(json, &view, frames);
    json_close(json, '}');
}
