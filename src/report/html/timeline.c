/* The timeline's part of the page's data. Times are in microseconds. */
#include "base/clock.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "profile/timeline/slices.h"
#include "profile/wait_keys.h"
#include "report/facts.h"
#include "report/html/page.h"
#include "report/timeline/findings.h"
#include "report/timeline/process_list.h"
#include "report/timeline/wording.h"

#include <math.h>

static int64_t in_us(uint64_t time_ns)
{
    return (int64_t)(time_ns / NS_PER_US);
}

/* What each label set says: the page calls it a context. */
static void write_contexts(struct json *json, const struct tracks *tracks)
{
    const struct profile *const profile = tracks->profile;
    const size_t count = profile->label_sets.count;
    json_open(json, "contexts", '{');
    json_integers(json, "track", 0, count, tracks->facts[i].thread);
    json_integers(json, "state", 0, count, tracks->facts[i].state);
    json_integers(json, "awaited", 0, count, tracks->facts[i].awaited);
    json_integers(json, "held", 0, count, tracks->facts[i].held);
    json_integers(json, "hasOwner", 0, count, wait_kind_has_owner(tracks->facts[i].kind));
    json_open(json, "wait", '[');
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *title = wording_wait(tracks->facts[i].kind, tracks->facts[i].name);
        json_text(json, NULL, tracks->facts[i].state == TRACK_BLOCKED ? title : "");
    }
    json_close(json, ']');
    json_open(json, "who", '[');
    for (uint32_t i = 0; i < count; i++) {
        AUTO_FREE char *who = wording_thread(tracks, i);
        json_text(json, NULL, who);
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_events(struct json *json, const struct tracks *tracks,
                         const struct timeline_rows *rows)
{
    const struct timed_event *const events = tracks->profile->timeline.events.items;
    const size_t count = tracks->profile->timeline.events.count;
    AUTO_FREE struct slice *placed = memory_zeroed(count, sizeof *placed);
    AUTO_FREE struct slice_list slices = {0};
    vector_for_each (thread, &tracks->threads) {
        slices_of_thread(tracks, thread, &slices);
        vector_for_each (slice, &slices)
            placed[slice->event - events] = *slice;
    }
    json_open(json, "events", '{');
    json_integers(json, "later", 0, count,
                  in_us(events[i].start_ns) - (i ? in_us(events[i - 1].start_ns) : 0));
    json_integers(json, "span", 0, count, MAX(in_us(events[i].span_ns), 1));
    json_integers(json, "amount", 0, count, llround((double)events[i].amount_ns / NS_PER_US));
    json_integers(json, "sample", 0, count, rows->of_event[i]);
    json_integers(json, "isLeftOut", 0, count, events[i].is_left_out);
    json_integers(json, "hasStack", 0, count, events[i].stack != 0);
    json_integers(json, "sliceOffset", 0, count,
                  placed[i].event ? in_us(placed[i].from_ns) - in_us(events[i].start_ns) : 0);
    json_integers(json, "sliceLength", 0, count, in_us(placed[i].to_ns) - in_us(placed[i].from_ns));
    json_close(json, '}');
}

static void write_processes(struct json *json, const struct tracks *tracks)
{
    const struct timeline *const timeline = &tracks->profile->timeline;
    AUTO_FREE struct process_list list;
    process_list_init(&list, tracks);
    AUTO_FREE size_t *positions = memory_zeroed(list.count, sizeof *positions);
    json_open(json, "processes", '[');
    vector_for_each (row, &list) {
        const struct timed_process *const process = row->process;
        AUTO_FREE char *caption = process_short_caption(process);
        positions[process - timeline->processes.items] = (size_t)(row - list.items);
        json_open(json, NULL, '{');
        json_integer(json, "pid", process->pid);
        json_integer(json, "parent", process->parent);
        json_integer(json, "depth", (int64_t)row->depth);
        json_text(json, "caption", caption);
        json_text(json, "line", process_caption(process));
        json_integer(json, "start", process->start_ns / (int64_t)NS_PER_US);
        json_integer(json, "end", process->end_ns == TIMELINE_NEVER ? -1 : in_us(process->end_ns));
        json_text(json, "status", process_status(process).text);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "tracks", '[');
    vector_for_each (thread, &tracks->threads) {
        const struct timed_process *const process =
            tracks_process(tracks, thread->pid, thread->to_ns / 2 + thread->from_ns / 2);
        json_open(json, NULL, '{');
        json_integer(json, "tid", thread->tid);
        json_text(json, "name", thread->name);
        json_integer(json, "process",
                     process ? (int64_t)positions[process - timeline->processes.items] : -1);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_findings(struct json *json, const struct tracks *tracks,
                           const struct function_tree *tree)
{
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, tracks, tree);
    json_open(json, "findings", '[');
    vector_for_each (finding, &findings.list) {
        json_open(json, NULL, '{');
        json_text(json, "label", finding_label(finding->kind));
        json_text(json, "text", finding->text);
        json_text(json, "wait", finding->wait ?: "");
        json_integer(json, "stall", (int64_t)finding->stall);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "stalls", '[');
    vector_for_each (stall, &findings.stalls) {
        AUTO_FREE char *text = wording_stall(tracks, tree, stall);
        json_open(json, NULL, '{');
        json_integer(json, "from", in_us(stall->from_ns));
        json_integer(json, "to", in_us(stall->to_ns));
        json_integer(json, "track", tracks_facts(tracks, stall->event)->thread);
        json_text(json, "text", text);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void html_write_timeline(struct json *json, const struct profile *profile,
                         const struct timeline_rows *rows, const struct function_tree *tree)
{
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    const uint64_t from_ns =
        MIN(profile_property_number(profile, PROPERTY_FROM_NS), TIMELINE_LATEST_NS);
    json_open(json, "timeline", '{');
    json_integer(json, "from", in_us(from_ns));
    json_integer(json, "to",
                 in_us(from_ns + (uint64_t)MAX(profile->duration_ns, (int64_t)NS_PER_US)));
    json_boolean(json, "isOfHolders", profile_property(profile, PROPERTY_HOLDERS));
    json_boolean(json, "isOfCalls", profile->timeline.is_of_calls);
    json_boolean(json, "isOfOneRun", profile_runs(profile) == 1);
    json_boolean(json, "hasWaits", facts_have_waits(profile));
    json_integer(json, "periodNs", MAX(profile->period, 1));
    json_integer(json, "precision", in_us(tracks_precision_ns(&tracks)));
    json_integers(json, "contextOf", 0, rows->list.count, rows->list.items[i].labels);
    write_contexts(json, &tracks);
    write_events(json, &tracks, rows);
    write_processes(json, &tracks);
    write_findings(json, &tracks, tree);
    json_close(json, '}');
}
