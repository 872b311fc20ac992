/* `--format trace`: Chrome's trace events, with a track for each thread and a slice for each stay
 * in a function. Below a waiting stack, one more slice says what it waits for. */
#include "base/clock.h"
#include "base/json_writer.h"
#include "profile/timeline/slices.h"
#include "report/calls/latency_json.h"
#include "report/report.h"
#include "report/timeline/process_list.h"
#include "report/timeline/wording.h"

struct stay {
    uint64_t from_ns, to_ns;
    uint32_t node;   /* or 0 for a wait */
    uint32_t labels; /* of that wait */
};

struct stays {
    VECTOR(struct stay) list; /* each before those inside it */
    VECTOR(size_t) open;      /* outermost first */
    VECTOR(uint32_t) path;
};

static void add_slice(struct stays *stays, const struct tracks *tracks,
                      const struct function_tree *tree, const struct slice *slice)
{
    struct stay *const items = stays->list.items;
    if (stays->open.count && items[stays->open.items[0]].to_ns != slice->from_ns)
        stays->open.count = 0;
    /* A node's id is greater than its parent's. */
    stays->path.count = 0;
    for (uint32_t node = tree->node_of_stack[slice->event->stack];;) {
        const uint32_t open = stays->open.count ? items[vector_last(&stays->open)].node : 0;
        if (open == node)
            break;
        if (open > node) {
            stays->open.count--;
        } else {
            vector_push(&stays->path, node);
            node = tree->nodes.items[node].parent;
        }
    }
    vector_for_each (index, &stays->open)
        items[*index].to_ns = slice->to_ns;
    while (stays->path.count) {
        vector_push(&stays->open, stays->list.count);
        vector_push(&stays->list,
                    {slice->from_ns, slice->to_ns, stays->path.items[--stays->path.count]});
    }
    if (tracks_facts(tracks, slice->event)->state != TRACK_RUNNING)
        vector_push(&stays->list, {slice->from_ns, slice->to_ns, 0, slice->event->labels});
}

static void begin_event(struct json *json, const char *phase, const char *name, int64_t pid,
                        int64_t tid)
{
    json_open(json, NULL, '{');
    json_text(json, "name", name);
    json_text(json, "ph", phase);
    json_integer(json, "pid", pid);
    json_integer(json, "tid", tid);
}

static void write_span(struct json *json, const char *category, uint64_t from_ns, uint64_t to_ns)
{
    json_text(json, "cat", category);
    json_integer(json, "ts", (int64_t)(from_ns / NS_PER_US));
    json_integer(json, "dur", (int64_t)(to_ns / NS_PER_US - from_ns / NS_PER_US));
    json_close(json, '}');
}

static void write_name(struct json *json, const char *of, int64_t pid, int64_t tid,
                       const char *name)
{
    begin_event(json, "M", of, pid, tid);
    json_open(json, "args", '{');
    json_text(json, "name", name);
    json_close(json, '}');
    json_close(json, '}');
}

static void write_thread(struct json *json, const struct tracks *tracks,
                         const struct function_tree *tree, const struct thread_track *thread)
{
    AUTO_FREE struct slice_list slices = {0};
    slices_of_thread(tracks, thread, &slices);
    if (!slices.count)
        return;
    write_name(json, "thread_name", thread->pid, thread->tid, thread->name);
    struct stays stays = {0};
    vector_for_each (slice, &slices)
        add_slice(&stays, tracks, tree, slice);
    vector_for_each (stay, &stays.list) {
        AUTO_FREE char *activity = stay->node ? NULL : wording_activity(tracks, stay->labels);
        AUTO_FREE char *marker = activity ? string_format("[%s]", activity) : NULL;
        begin_event(json, "X",
                    marker ?: tree->functions.items[tree->nodes.items[stay->node].function].name,
                    thread->pid, thread->tid);
        write_span(json, marker ? "wait" : "function", stay->from_ns, stay->to_ns);
    }
    vector_deinit(&stays.list);
    vector_deinit(&stays.open);
    vector_deinit(&stays.path);
}

/* Each call is a slice, with its nanoseconds as the decimals. */
static void write_calls(struct json *json, const struct function_tree *tree,
                        const struct thread_track *thread)
{
    if (*thread->name)
        write_name(json, "thread_name", thread->pid, thread->tid, thread->name);
    vector_for_each (call, &thread->events) {
        const uint32_t node = tree->node_of_stack[(*call)->stack];
        if ((*call)->is_left_out || !node)
            continue;
        begin_event(json, "X", tree->functions.items[tree->nodes.items[node].function].name,
                    thread->pid, thread->tid);
        json_text(json, "cat", "function");
        json_real(json, "ts", (double)(*call)->start_ns / NS_PER_US);
        json_real(json, "dur", (double)(*call)->span_ns / NS_PER_US);
        json_close(json, '}');
    }
}

static void write_stalls(struct json *json, const struct tracks *tracks,
                         const struct function_tree *tree)
{
    AUTO_FREE struct stall_list stalls = {0};
    stalls_find(tracks, tree, &stalls);
    vector_for_each (stall, &stalls) {
        const struct thread_track *const thread =
            &tracks->threads.items[tracks_facts(tracks, stall->event)->thread];
        AUTO_FREE char *text = wording_stall(tracks, tree, stall);
        AUTO_FREE char *name = string_format("Stall of %s", text);
        begin_event(json, "i", name, thread->pid, thread->tid);
        json_text(json, "cat", "stall");
        json_text(json, "s", "p");
        json_integer(json, "ts", (int64_t)(stall->from_ns / NS_PER_US));
        json_close(json, '}');
    }
}

void report_trace(const struct profile *profile, FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    struct json json = {stream};
    json_open(&json, NULL, '{');
    json_open(&json, "traceEvents", '[');
    vector_for_each (process, &profile->timeline.processes) {
        AUTO_FREE char *caption = process_short_caption(process);
        write_name(&json, "process_name", process->pid, process->pid, caption);
    }
    vector_for_each (thread, &tracks.threads)
        if (profile->timeline.is_of_calls)
            write_calls(&json, &tree, thread);
        else if (!ferror(stream))
            write_thread(&json, &tracks, &tree, thread);
    write_stalls(&json, &tracks, &tree);
    json_slow_call_events(&json, profile, &tree);
    json_close(&json, ']');
    json_text(&json, "displayTimeUnit", profile->timeline.is_of_calls ? "ns" : "ms");
    json_close(&json, '}');
    fputc('\n', stream);
}
