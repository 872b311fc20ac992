/* Makes a profile of what `perf record` wrote, by replaying its records through profkit's own
 * unwinder and symbolizer. */
#pragma once

#include "base/cursor.h"
#include "collect/import/recorded_files.h"
#include "profile/profile.h"

struct perf_recording {
    struct cursor file;
    const struct cursor *parts; /* the files data.0, data.1, ... of a directory */
    size_t part_count;
    struct recording_times times;
};

/* A recording that is cut short gives what it has, with PROPERTY_CUT_SHORT. The caller destroys
 * `*out`. The error for a whole recording without samples has the errnum ENODATA. */
MUST_USE struct error *perf_import(const struct perf_recording *recording, struct profile **out);
