#include "collect/trace/kept_calls.h"

#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/timeline/thinning.h"

#include <inttypes.h>

enum { MOST_CALLS = TIMELINE_MOST_EVENTS, MOST_PATHS = 1 << 19, DEEPEST_PATH = 256 };

static int compare_lengths(const void *left, const void *right)
{
    const struct kept_call *const a = left, *const b = right;
    return COMPARE(b->length_ns, a->length_ns) ?: COMPARE(a->path, b->path);
}

static void keep_longest(struct kept_calls *kept)
{
    if (kept->calls.count <= MOST_CALLS)
        return;
    vector_sort(&kept->calls, compare_lengths);
    kept->shortest_ns = kept->calls.items[MOST_CALLS].length_ns + 1;
    kept->too_short += kept->calls.count - MOST_CALLS;
    kept->calls.count = MOST_CALLS;
}

bool kept_calls_admit(struct kept_calls *kept, uint64_t length_ns)
{
    kept->too_short += length_ns < kept->shortest_ns;
    return length_ns >= kept->shortest_ns;
}

uint32_t kept_calls_path(struct kept_calls *kept, uint32_t caller, uint32_t counter)
{
    if (caller == PATH_LEFT_OUT)
        return PATH_LEFT_OUT;
    const struct map_entry *const known = map_find(&kept->path_index, map_pair(caller, counter));
    if (known)
        return (uint32_t)known->value;
    const uint32_t depth = caller ? kept->paths.items[caller - 1].depth + 1 : 1;
    if (depth > DEEPEST_PATH || kept->paths.count == MOST_PATHS)
        return PATH_LEFT_OUT;
    vector_push(&kept->paths, {caller, counter, depth});
    map_insert(&kept->path_index, map_pair(caller, counter))->value = kept->paths.count;
    return (uint32_t)kept->paths.count;
}

void kept_calls_add(struct kept_calls *kept, struct kept_call call)
{
    if (call.path == PATH_LEFT_OUT) {
        kept->without_path++;
        return;
    }
    vector_push(&kept->calls, call);
    if (kept->calls.count == 2 * MOST_CALLS)
        keep_longest(kept);
}

void kept_calls_name_thread(struct kept_calls *kept, const struct kept_thread *thread)
{
    if (kept->threads.count < MOST_CALLS)
        vector_push(&kept->threads, *thread);
}

/* `stacks` has those of the paths that have been asked for. */
static uint32_t stack_of(const struct kept_calls *kept, const struct calls_writer *writer,
                         uint32_t *stacks, uint32_t id)
{
    if (!id || stacks[id])
        return stacks[id];
    const struct kept_path *const path = &kept->paths.items[id - 1];
    const uint32_t caller = stack_of(kept, writer, stacks, path->caller);
    const uint32_t location = path->counter == COUNTER_DROPPED
                                  ? profile_intern_marker(writer->profile, MARKER_DROPPED_CALLERS)
                                  : writer->name(writer->context, path->counter).location;
    return stacks[id] = profile_intern_stack(writer->profile, caller, location);
}

static uint64_t thread_key(pid_t pid, pid_t tid)
{
    return map_pair((uint32_t)pid, (uint32_t)tid);
}

static uint32_t labels_of(struct profile *profile, const struct map *names,
                          const struct kept_call *call)
{
    const char *const name = map_pointer(names, thread_key(call->pid, call->tid));
    const struct profile_label labels[] = {
        {LABEL_PID, NULL, call->pid}, {LABEL_TID, NULL, call->tid}, {LABEL_THREAD, name}};
    return profile_intern_labels(profile, labels, COUNT_OF(labels) - !(name && *name));
}

static void warn_of_left_out(const struct kept_calls *kept, struct profile *profile)
{
    if (kept->too_short)
        profile_warn(profile,
                     "The timeline has the %d longest calls. It leaves out %" PRIu64
                     " that took under %" PRIu64 " ns.",
                     MOST_CALLS, kept->too_short, kept->shortest_ns);
    if (kept->without_path)
        profile_warn(profile,
                     "The timeline leaves out %" PRIu64 " call%s more than %d deep, or beyond its "
                     "%d chains of callers.",
                     kept->without_path, text_plural(kept->without_path), DEEPEST_PATH, MOST_PATHS);
}

void kept_calls_write(struct kept_calls *kept, const struct calls_writer *writer)
{
    struct profile *const profile = writer->profile;
    struct timeline *const timeline = &profile->timeline;
    keep_longest(kept);
    AUTO_FREE uint32_t *stacks = memory_zeroed(kept->paths.count + 1, sizeof *stacks);
    CLEANUP(map_deinit) struct map names = {0};
    vector_for_each (thread, &kept->threads)
        map_insert(&names, thread_key(thread->pid, thread->tid))->pointer = thread->name;
    timeline->is_of_calls = true;
    timeline->resolution_ns = 1;
    vector_for_each (call, &kept->calls) {
        vector_push(&timeline->events,
                    {call->start_ns, call->length_ns, stack_of(kept, writer, stacks, call->path),
                     labels_of(profile, &names, call), (float)call->length_ns, true});
        profile->duration_ns =
            MAX(profile->duration_ns, (int64_t)event_end_ns(&vector_last(&timeline->events)));
    }
    timeline_settle(timeline);
    warn_of_left_out(kept, profile);
}

void kept_calls_deinit(struct kept_calls *kept)
{
    vector_deinit(&kept->calls);
    vector_deinit(&kept->paths);
    map_deinit(&kept->path_index);
    vector_deinit(&kept->threads);
}
