#include "report/calls/probe_notes.h"

#include "base/text.h"
#include "profile/call_keys.h"
#include "report/facts.h"

#include <inttypes.h>

int64_t probe_sample_value(const struct profile *profile, size_t sample, const char *name)
{
    size_t column = 0;
    return profile_find_value_type(profile, name, &column)
               ? profile_sample_values(profile, sample)[column]
               : 0;
}

static void write_line(FILE *stream, const char *first, const char *second)
{
    AUTO_FREE char *line = string_format("%s%s", first, second);
    text_write_escaped(stream, line, NULL);
    fputc('\n', stream);
}

static void write_taken_addresses(const struct profile *profile, FILE *stream)
{
    enum { MOST_NAMED = 12 };
    size_t count = 0;
    vector_for_each (property, &profile->properties) {
        if (!text_equal(property->key, PROPERTY_PROBES_ADDRESS_TAKEN))
            continue;
        if (!count)
            fputs("The address of these is taken, so some calls to them may not be counted:\n",
                  stream);
        if (count++ < MOST_NAMED)
            write_line(stream, "    ", property->value);
    }
    if (count > MOST_NAMED)
        fprintf(stream, "    and %zu more, which a saved profile lists\n", count - MOST_NAMED);
}

void probe_notes_write(const struct profile *profile, const char *thing, FILE *stream)
{
    const uint64_t timed = profile_property_number(profile, PROPERTY_PROBES_TIMED);
    const uint64_t counted = profile_property_number(profile, PROPERTY_PROBES_COUNTED);
    const uint64_t skipped = profile_property_number(profile, PROPERTY_PROBES_SKIPPED);
    fprintf(stream,
            "\nProbes: %" PRIu64 " %s%s, %" PRIu64 " timed, %" PRIu64 " only counted, %" PRIu64
            " skipped\n",
            timed + counted + skipped, thing, text_plural(timed + counted + skipped), timed,
            counted, skipped);
    vector_for_each (property, &profile->properties) {
        if (!text_starts_with(property->key, PROPERTY_PROBES_CAUSE_PREFIX))
            continue;
        AUTO_FREE char *count = string_format("%8s ", property->value);
        write_line(stream, count, property->key + strlen(PROPERTY_PROBES_CAUSE_PREFIX));
    }
    vector_for_each (property, &profile->properties)
        if (text_equal(property->key, PROPERTY_PROBES_DETAIL))
            write_line(stream, "    ", property->value);
    write_taken_addresses(profile, stream);
}

void probe_warnings_write(const struct profile *profile, FILE *stream)
{
    struct facts facts = {0};
    facts_collect(&facts, profile);
    vector_for_each (fact, &facts) {
        AUTO_FREE char *label = string_format("%s: ", fact->label);
        if (fact->is_caveat)
            write_line(stream, label, fact->text);
    }
    facts_deinit(&facts);
}
