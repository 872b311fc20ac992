/* The names in dcpid's profiles. They are part of the saved format.
 *
 * Each event has two columns: NAME_samples counts samples, and NAME the events that they stand for
 * (nanoseconds, for a clock). Sums therefore stay right when periods differ. The default column is
 * the first event's NAME. */
#pragma once

#include "profile/keys.h"

#define TOOL_DCPID "dcpid"

#define VALUE_SAMPLES_SUFFIX "_samples"
#define EVENT_CPU_CLOCK "cpu_clock"

/* Labels, all text. Samples also carry LABEL_PROCESS. Any of them may be absent. */
#define LABEL_CGROUP "cgroup" /* its path, as /proc/PID/cgroup shows it */
#define LABEL_RUN "label"     /* given by dcpilabel */
#define LABEL_EPOCH "epoch"   /* only in a profile loaded from a database; names sort by time */
#define LABEL_HOST "host"     /* likewise */

/* The LABEL_PROCESS of the kernel's last work for a process, after it has reported its end. */
#define PROCESS_ENDED "[ended]"

/* Properties of a file in the database. */
#define PROPERTY_DATABASE_VERSION "database_version"
#define PROPERTY_EPOCH "epoch"
#define PROPERTY_SCOPE "scope" /* what was sampled, in words */
/* + an event's name. These hold for the whole epoch, as do the losses and the duration. */
#define PROPERTY_PERIOD_PREFIX "period."   /* the mean number of events in a sample */
#define PROPERTY_ENABLED_PREFIX "enabled." /* ns for which the event was wanted */
#define PROPERTY_COUNTED_PREFIX "counted." /* ns for which it had a counter */

/* Properties of a profile loaded from a database. */
#define PROPERTY_EPOCH_SPAN "epoch_span"   /* repeats, oldest first: "NAME START_NS DURATION_NS" */
#define PROPERTY_EPOCH_VALUE "epoch_value" /* repeats: "NAME TYPE", for each type that it has */
#define PROPERTY_DAMAGED "damaged_files"   /* how many were skipped; a warning names each */
#define DAMAGE_WARNING_PREFIX "Skipped "   /* + the file and the cause */
#define LOOSE_EPOCH_PREFIX "file" /* + a number: the epoch of a profile from outside a database */
