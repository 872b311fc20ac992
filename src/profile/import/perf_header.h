/* What a perf.data file says of itself: its events, its machine and its files' build ids.
 *
 * A file starts with the places of two sections, the events' attributes and the records. After the
 * records comes a table of further sections, the "features", which perf writes as it ends. Output
 * to a pipe has no sections: the same things come as records of their own. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"
#include "base/string_pool.h"

#include <linux/perf_event.h>

enum { PERF_MAGIC_SIZE = 8, PERF_MOST_EVENTS = 4096, PERF_BUILD_ID_SIZE = 20 };

#define PERF_KERNEL_PATH "[kernel.kallsyms]"

struct recorded_event {
    struct perf_event_attr attributes;
    const char *name; /* as it was given to perf; NULL if the file does not say */
};

struct perf_header {
    VECTOR(struct recorded_event) events; /* at least one */
    struct map event_of_id;               /* -> an index into `events` */
    struct cursor records;
    bool is_cut_short;   /* records are missing at the end */
    bool lacks_features; /* they should be there, and are not */
    bool is_directory;   /* most records are in other files, beside this one */
    bool has_hardware_trace;
    const char *host, *release, *machine; /* as uname has them; NULL if unknown */
    struct map build_ids;                 /* an interned path -> hex; "" if it has several */
    struct string_pool strings;
};

/* Also true for a recording that `perf_header_read` can only refuse by name. */
bool perf_header_has_magic(const uint8_t *bytes, size_t size);
/* The header points into the bytes. It needs `perf_header_deinit` even after a failure. */
MUST_USE struct error *perf_header_read(struct perf_header *header, const uint8_t *bytes,
                                        size_t size);
void perf_header_deinit(struct perf_header *header);

/* In lower-case hex; "" if it is unknown. */
const char *perf_header_build_id(struct perf_header *header, const char *path);
/* `text` has room for twice PERF_BUILD_ID_SIZE and a NUL. */
void perf_build_id_text(const uint8_t *bytes, size_t size, char *text);

/* `config` is one of PERF_COUNT_SW_*. */
bool recorded_event_is_software(const struct recorded_event *event, uint64_t config);
bool recorded_event_is_clock(const struct recorded_event *event);
/* 0 where the kernel varied it to keep a frequency. */
uint64_t recorded_event_period(const struct recorded_event *event);
