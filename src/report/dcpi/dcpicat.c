#include "base/text.h"
#include "profile/epoch_keys.h"
#include "report/dcpi/dcpi.h"

#include <inttypes.h>
#include <time.h>

struct entry {
    uint32_t mapping;
    const char *label, *epoch, *host;
    uint64_t address;
    const int64_t *values;
};

static void format_utc(char *text, size_t size, const char *fallback, int64_t seconds)
{
    struct tm parts;
    char full[64];
    const bool is_valid =
        gmtime_r(&(time_t){seconds}, &parts) && strftime(full, sizeof full, "%Y%m%d%H%M%S", &parts);
    snprintf(text, size, "%.*s", (int)strlen(fallback), is_valid ? full : fallback);
}

void report_image_stamp(int64_t modified, const char *id, char stamp[IMAGE_STAMP_SIZE])
{
    format_utc(stamp, IMAGE_STAMP_SIZE, "00000000000000", modified);
    memcpy(strcpy(stamp + strlen(stamp), "000000"), id, strnlen(id, 6));
}

static int compare_profiles(const struct entry *a, const struct entry *b)
{
    return strcmp(a->epoch, b->epoch)
               ?: strcmp(a->host, b->host)
                      ?: COMPARE(a->mapping - 1, b->mapping - 1) ?: strcmp(a->label, b->label);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *const a = left;
    const struct entry *const b = right;
    return compare_profiles(a, b) ?: COMPARE(a->address, b->address);
}

static void write_field(FILE *stream, const char *name, const char *value)
{
    fprintf(stream, "%-20s ", name);
    text_write_escaped(stream, value, NULL);
    fputc('\n', stream);
}

static void write_fields(const struct profile *profile, const struct entry *entry, FILE *stream)
{
    const struct profile_mapping *const image = &profile->mappings.items[entry->mapping];
    char stamp[IMAGE_STAMP_SIZE];
    report_image_stamp(image->modified, profile_image_id(image), stamp);
    write_field(stream, "name", text_base_name(profile_image_path(image)));
    write_field(stream, "image", stamp);
    if (*entry->label)
        write_field(stream, "label", entry->label);
    write_field(stream, "path", profile_image_path(image));
    format_utc(stamp, sizeof stamp, "000000000000", profile->time_ns / 1000000000);
    write_field(stream, "epoch",
                *entry->epoch ? entry->epoch : profile_property(profile, PROPERTY_EPOCH) ?: stamp);
    write_field(stream, "platform",
                *entry->host ? entry->host : profile_property(profile, PROPERTY_HOST) ?: "unknown");
    fprintf(stream, "%-20s 0x%012" PRIx64 "\n", "text_start", image->text_start);
    fprintf(stream, "%-20s 0x%012" PRIx64 "\n", "text_size", image->text_size);
}

static int64_t sum_of(const struct entry *first, const struct entry *after, size_t column)
{
    int64_t sum = 0;
    for (; first < after; first++)
        sum += first->values[column];
    return sum;
}

static void write_counts(const struct profile_events *events, const struct entry *first,
                         const struct entry *end, FILE *stream)
{
    vector_for_each (event, events) {
        const int64_t total = sum_of(first, end, event->samples_column);
        const int64_t amount = sum_of(first, end, event->amount_column);
        fprintf(stream, "%-20s %" PRId64 " ", "event", total);
        text_write_escaped(stream, event->name, " :");
        fprintf(stream, ":%.0f:%u\n",
                total ? (double)amount / (double)total : (double)event->period, event->counted);
    }
    for (const struct entry *after = first; first < end; first = after) {
        while (after < end && after->address == first->address)
            after++;
        fprintf(stream, "0x%012" PRIx64, first->address);
        vector_for_each (event, events)
            fprintf(stream, " %7" PRId64, sum_of(first, after, event->samples_column));
        fputc('\n', stream);
    }
}

void report_image_counts(const struct profile *profile, bool *is_first, FILE *stream)
{
    AUTO_FREE struct profile_events events = profile_events(profile);
    AUTO_VECTOR(struct entry) entries = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_location *const leaf = profile_leaf(profile, i);
        const uint32_t labels = profile->samples.items[i].labels;
        const int64_t *const values = profile_sample_values(profile, i);
        bool has_samples = false;
        vector_for_each (event, &events)
            has_samples |= values[event->samples_column] != 0;
        if (has_samples)
            vector_push(&entries, {leaf->mapping, profile_label_text(profile, labels, LABEL_RUN),
                                   profile_label_text(profile, labels, LABEL_EPOCH),
                                   profile_label_text(profile, labels, LABEL_HOST),
                                   profile_file_address(profile, leaf), values});
    }
    vector_sort(&entries, compare_entries);
    for (size_t first = 0, after = 0; first < entries.count; first = after) {
        while (after < entries.count &&
               compare_profiles(&entries.items[first], &entries.items[after]) == 0)
            after++;
        fputs(*is_first ? "" : "\n", stream);
        *is_first = false;
        write_fields(profile, &entries.items[first], stream);
        write_counts(&events, &entries.items[first], &entries.items[after], stream);
    }
}
