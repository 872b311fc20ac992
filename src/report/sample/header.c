#include "base/clock.h"
#include "base/text.h"
#include "profile/keys.h"
#include "report/facts.h"
#include "report/format.h"
#include "report/sample/parts.h"

#include <inttypes.h>

static const char *known(const struct profile *profile, const char *key)
{
    const char *const value = profile_property(profile, key);
    return value && *value ? value : "???";
}

/* Without the property, it is that of the image at the process's path. */
static uint64_t load_address(const struct profile *profile)
{
    const uint64_t address = profile_property_number(profile, PROPERTY_LOAD_ADDRESS);
    const char *const path = known(profile, PROPERTY_PATH);
    vector_for_each (mapping, &profile->mappings)
        if (!address && text_equal(mapping->path, path))
            return mapping->start;
    return address;
}

static void write_time(const struct profile *profile, const char *label, int64_t time_ns,
                       FILE *stream)
{
    AUTO_FREE char *text = facts_time(profile, time_ns);
    format_field(stream, label, "%s", time_ns ? text : "???");
}

void sample_write_header(const struct profile *profile, FILE *stream)
{
    const char *const name = known(profile, PROPERTY_PROCESS);
    const uint64_t pid = profile_property_number(profile, PROPERTY_PID);
    fputs("Analysis of sampling ", stream);
    text_write_escaped(stream, name, NULL);
    fprintf(stream, " (pid %" PRIu64 ") every %.10g millisecond%s\n", pid,
            (double)profile->period / NS_PER_MS, profile->period == NS_PER_MS ? "" : "s");
    format_field(stream, "Process", "%s [%" PRIu64 "]", name, pid);
    format_field(stream, "Path", "%s", known(profile, PROPERTY_PATH));
    format_field(stream, "Load Address", "0x%" PRIx64, load_address(profile));
    format_field(stream, "Identifier", "%s", name);
    format_field(stream, "Code Type", "%s", known(profile, PROPERTY_ARCH));
    format_field(stream, "Parent Process", "%s [%" PRIu64 "]", known(profile, PROPERTY_PARENT),
                 profile_property_number(profile, PROPERTY_PARENT_PID));
    write_time(profile, "Date/Time", profile->time_ns, stream);
    write_time(profile, "Launch Time",
               (int64_t)profile_property_number(profile, PROPERTY_LAUNCH_TIME), stream);
    format_field(stream, "OS Version", "%s", known(profile, PROPERTY_OS));
    format_field(stream, "Report Version", "7");
    format_field(stream, "Analysis Tool", "profkit sample");
    CLEANUP(facts_deinit) struct facts facts = {0};
    facts_collect(&facts, profile);
    vector_for_each (fact, &facts)
        format_field(stream, fact->label, "%s", fact->text);
    fputs("----\n\n", stream);
}
