/* `--format trace` of a heap: a counter for the whole, for resident memory and for each main site.
 */
#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "profile/heap/course.h"
#include "profile/keys.h"
#include "report/heap/heap.h"
#include "report/heap/wording.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_SITES = 20 };

static void write_counter(struct json *json, const struct profile *profile, const char *name,
                          const double *levels)
{
    for (size_t i = 0; i < profile->heap.steps.count; i++) {
        if (i && i + 1 < profile->heap.steps.count && levels[i] == levels[i - 1])
            continue;
        json_open(json, NULL, '{');
        json_text(json, "name", name);
        json_text(json, "ph", "C");
        json_integer(json, "pid", (int64_t)profile_property_number(profile, PROPERTY_PID));
        json_real(json, "ts", (double)profile->heap.steps.items[i].end_ns / NS_PER_US);
        json_open(json, "args", '{');
        json_real(json, "bytes", levels[i] < 0.5 ? 0 : round(levels[i]));
        json_close(json, '}');
        json_close(json, '}');
    }
}

static void write_totals(struct json *json, const struct profile *profile)
{
    const struct heap_history *const history = &profile->heap;
    double held[HEAP_MOST_STEPS] = {0}, resident[HEAP_MOST_STEPS] = {0}, known = 0;
    vector_for_each (change, &history->changes)
        held[change->step] += change->amounts.held_bytes;
    for (size_t i = 0; i < history->steps.count; i++) {
        held[i] += i ? held[i - 1] : 0;
        known = history->steps.items[i].resident.total
                    ? (double)history->steps.items[i].resident.total
                    : known;
        resident[i] = known;
    }
    write_counter(json, profile, "heap", held);
    if (known > 0)
        write_counter(json, profile, "resident", resident);
}

void report_heap_trace(const struct profile *profile, FILE *stream)
{
    AUTO_HEAP_SITES sites;
    heap_sites_init(&sites, profile);
    AUTO_FREE uint32_t *order = heap_sites_rank_by_holding(&sites);
    struct json json = {stream};
    json_open(&json, NULL, '{');
    json_open(&json, "traceEvents", '[');
    write_totals(&json, profile);
    CLEANUP(map_deinit) struct map uses = {0};
    for (size_t i = 0; order[i] && i < MOST_SITES; i++) {
        struct heap_course course;
        heap_course_of(&sites, order[i], &course);
        AUTO_FREE char *place =
            heap_wording_place(&sites.frames, sites.list.items[order[i]].place, 0);
        /* A viewer takes all events of one name for one counter. */
        const uint64_t use = ++map_insert(&uses, hash_bytes(place, strlen(place)) >> 1)->value;
        AUTO_FREE char *name = use > 1 ? string_format("heap: %s #%" PRIu64, place, use)
                                       : string_format("heap: %s", place);
        if (course.highest > 0)
            write_counter(&json, profile, name, course.levels);
    }
    json_close(&json, ']');
    json_close(&json, '}');
    fputc('\n', stream);
}
