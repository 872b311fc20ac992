#include "profile/timeline/tracks.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/keys.h"
#include "profile/wait_keys.h"

struct process_uses {
    VECTOR(const struct timed_process *) list;
};

static uint64_t key_of(int64_t id)
{
    return (uint64_t)id >> 1 == MAP_NO_KEY >> 1 ? 0 : (uint64_t)id;
}

static uint32_t intern_object(struct tracks *tracks, struct map *known, int64_t id)
{
    if (!id)
        return 0;
    struct map_entry *const entry = map_insert(known, key_of(id));
    if (!entry->value) {
        entry->value = tracks->objects.count;
        vector_push(&tracks->objects, {0});
    }
    return (uint32_t)entry->value;
}

static uint32_t intern_thread(struct tracks *tracks, struct map *known, uint32_t labels)
{
    const struct profile *const profile = tracks->profile;
    const int64_t pid = profile_label_number(profile, labels, LABEL_PID);
    const int64_t tid = profile_label_number(profile, labels, LABEL_TID);
    if (!tid)
        return 0;
    struct map_entry *const entry =
        map_insert(known, hash_combine(hash_word((uint64_t)pid), (uint64_t)tid) >> 1);
    if (!entry->value) {
        entry->value = tracks->threads.count;
        vector_push(&tracks->threads, {pid, tid, "", "", .from_ns = TIMELINE_NEVER});
    }
    struct thread_track *const thread = &tracks->threads.items[entry->value];
    if (!*thread->name) {
        thread->name = profile_label_text(profile, labels, LABEL_THREAD);
        thread->process = profile_label_text(profile, labels, LABEL_PROCESS);
    }
    return (uint32_t)entry->value;
}

static void read_labels(struct tracks *tracks)
{
    const struct profile *const profile = tracks->profile;
    CLEANUP(map_deinit) struct map threads = {0};
    CLEANUP(map_deinit) struct map objects = {0};
    for (uint32_t id = 0; id < profile->label_sets.count; id++) {
        const char *const state = profile_label_text(profile, id, LABEL_STATE);
        const char *const kind = profile_label_text(profile, id, LABEL_WAIT);
        tracks->facts[id] = (struct label_facts){
            profile_label_number(profile, id, LABEL_PID),
            intern_thread(tracks, &threads, id),
            intern_object(tracks, &objects, profile_label_number(profile, id, LABEL_WAIT_ID)),
            intern_object(tracks, &objects, profile_label_number(profile, id, LABEL_HOLDS)),
            text_equal(state, STATE_BLOCKED)    ? TRACK_BLOCKED
            : text_equal(state, STATE_RUNNABLE) ? TRACK_RUNNABLE
                                                : TRACK_RUNNING,
            *kind ? kind : profile_label_text(profile, id, LABEL_SYSCALL),
            profile_label_text(profile, id, LABEL_WAIT_FOR)};
    }
}

static void add_event(struct tracks *tracks, const struct timed_event *event)
{
    const struct label_facts *const facts = tracks_facts(tracks, event);
    if (facts->held) {
        vector_push(&tracks->objects.items[facts->held].holds, event);
        return;
    }
    if (facts->awaited)
        vector_push(&tracks->objects.items[facts->awaited].waits, event);
    if (!facts->thread)
        return;
    struct thread_track *const thread = &tracks->threads.items[facts->thread];
    vector_push(&thread->events, event);
    thread->from_ns = MIN(thread->from_ns, event->start_ns);
    thread->to_ns = MAX(thread->to_ns, event_end_ns(event));
}

void tracks_init(struct tracks *tracks, const struct profile *profile)
{
    *tracks =
        (struct tracks){profile, memory_zeroed(profile->label_sets.count, sizeof *tracks->facts)};
    vector_push(&tracks->threads, {.name = "", .process = ""});
    vector_push(&tracks->objects, {0});
    read_labels(tracks);
    vector_for_each (event, &profile->timeline.events)
        add_event(tracks, event);
    vector_for_each (process, &profile->timeline.processes) {
        struct map_entry *const entry = map_insert(&tracks->processes, key_of(process->pid));
        if (!entry->pointer)
            entry->pointer = memory_zeroed(1, sizeof(struct process_uses));
        vector_push(&((struct process_uses *)entry->pointer)->list, process);
    }
}

void tracks_deinit(struct tracks *tracks)
{
    vector_for_each (thread, &tracks->threads)
        vector_deinit(&thread->events);
    vector_for_each (object, &tracks->objects) {
        vector_deinit(&object->waits);
        vector_deinit(&object->holds);
    }
    map_for_each (entry, &tracks->processes) {
        AUTO_FREE struct process_uses *uses = entry->pointer;
        vector_deinit(&uses->list);
    }
    map_deinit(&tracks->processes);
    vector_deinit(&tracks->threads);
    vector_deinit(&tracks->objects);
    free(TAKE(tracks->facts));
}

const struct timed_process *tracks_process(const struct tracks *tracks, int64_t pid,
                                           uint64_t time_ns)
{
    const struct process_uses *const uses = map_pointer(&tracks->processes, key_of(pid));
    if (!uses)
        return NULL;
    const struct timed_process *const *found = uses->list.items;
    for (size_t left = uses->list.count; left > 1; left -= left / 2)
        if (found[left / 2]->start_ns <= (int64_t)MIN(time_ns, TIMELINE_LATEST_NS))
            found += left / 2;
    return *found;
}

size_t event_list_rank(const struct event_list *list, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (list->items[middle]->start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t tracks_precision_ns(const struct tracks *tracks)
{
    enum { BITS = 64 };
    const struct timeline *const timeline = &tracks->profile->timeline;
    const uint64_t unit_ns = MAX(timeline->resolution_ns, 1);
    double amounts_ns[BITS + 1] = {0}, left_ns = 0;
    vector_for_each (event, &timeline->events) {
        if (event->is_unbroken || !tracks_shows(tracks, event))
            continue;
        /* Up to one and a half times a power of two counts as that power. */
        const uint64_t units = event->span_ns / unit_ns * 2 / 3;
        amounts_ns[units ? BITS - __builtin_clzll(units) : 0] += event->amount_ns;
        left_ns += event->amount_ns / 2;
    }
    size_t bit = 0;
    while (bit < BITS - 1 && (left_ns -= amounts_ns[bit]) > 0)
        bit++;
    return unit_ns << bit;
}

double profile_sample_ns(const struct profile *profile, size_t sample)
{
    size_t column = profile->default_value;
    if (!profile_find_value_type(profile, VALUE_WALL, &column))
        profile_find_value_type(profile, VALUE_CPU, &column);
    return (double)profile_sample_values(profile, sample)[column];
}
