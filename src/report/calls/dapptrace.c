/* What follows the lines of a trace. A saved profile has no lines, so this is all its report. */
#include "base/text.h"
#include "profile/call_keys.h"
#include "report/format.h"
#include "report/report.h"

#include <inttypes.h>

void report_dapptrace(const struct profile *profile, FILE *stream)
{
    const uint64_t traced = profile_property_number(profile, PROPERTY_TRACED_CALLS);
    const uint64_t dropped = profile_property_number(profile, PROPERTY_DROPPED_CALLS);
    const uint64_t shortest_ns = profile_property_number(profile, PROPERTY_SHORTEST_TRACED_NS);
    report_dappprof(profile, stream);
    fprintf(stream, "Traced: %" PRIu64 " call%s", traced, text_plural(traced));
    if (shortest_ns)
        fprintf(stream, " of %s or more", format_value((double)shortest_ns, UNIT_NANOSECONDS).text);
    fprintf(stream, ", %" PRIu64 " dropped\n", dropped);
    if (dropped)
        fputs("Calls are dropped when they come faster than their lines can be written, or from a\n"
              "signal handler inside a probe. --only, --skip and --min leave fewer to write.\n",
              stream);
}
