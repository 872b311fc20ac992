#include "collect/dprof/heap_objects.h"

#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>

void heap_objects_add(struct heap_objects *objects, struct waiting_sample sample)
{
    vector_push(&objects->waiting, sample);
}

/* A thread's variables and its stack may lie in a block or a mapping, and have better names. */
static bool takes_name_of(const struct data_object *object, struct found_block block)
{
    return block.stack && !text_starts_with(object->name, "[tls:") &&
           (!block.is_mapping || text_starts_with(object->name, "[heap"));
}

static bool is_same_entry(const struct data_sample *a, const struct data_sample *b)
{
    return a->pid == b->pid && a->thread == b->thread && a->location == b->location &&
           a->thread_name == b->thread_name && a->found == b->found &&
           a->access.address == b->access.address && a->access.direction == b->access.direction &&
           data_object_is_same(&a->object, &b->object);
}

static void keep_unnamed(struct heap_objects *objects, struct data_sample sample)
{
    sample.access.address -= sample.access.address % objects->tally->bucket_size;
    /* The blocks that begin within a bucket need not be told apart. */
    if (sample.object.start >= sample.access.address)
        sample.object.start = 0;
    const uint64_t hash =
        hash_combine(hash_combine(hash_word(sample.access.address), sample.object.allocating_stack),
                     map_pair(sample.thread, sample.location));
    id_table_for_each (id, &objects->unnamed_index, hash) {
        struct data_sample *const known = &objects->unnamed.items[id - 1];
        if (is_same_entry(known, &sample)) {
            known->count += sample.count;
            known->samples += sample.samples;
            return;
        }
    }
    vector_push(&objects->unnamed, sample);
    id_table_add(&objects->unnamed_index, hash, (uint32_t)objects->unnamed.count);
}

static void pass_on(struct heap_objects *objects, struct waiting_sample *waiting)
{
    struct data_sample *const sample = &waiting->sample;
    const struct found_block block = block_history_find(&objects->history, sample->pid,
                                                        sample->access.address, waiting->time_ns);
    if (takes_name_of(&sample->object, block)) {
        sample->object = (struct data_object){.name = block.is_mapping ? "mmap" : "heap",
                                              .start = block.start,
                                              .allocating_stack = block.stack};
        keep_unnamed(objects, *sample);
    } else {
        data_tally_add(objects->tally, sample);
    }
    if (waiting->may_share)
        sharing_watch_add(objects->sharing, sample, waiting->time_ns);
}

static int by_time(const void *left, const void *right)
{
    const struct waiting_sample *const a = left, *const b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

void heap_objects_settle(struct heap_objects *objects, uint64_t horizon_ns)
{
    const uint64_t complete_ns = block_history_fetch(&objects->history);
    vector_sort(&objects->waiting, by_time);
    size_t kept = 0;
    vector_for_each (waiting, &objects->waiting) {
        if (waiting->time_ns <= complete_ns)
            pass_on(objects, waiting);
        else
            objects->waiting.items[kept++] = *waiting;
    }
    objects->waiting.count = kept;
    block_history_pass(&objects->history, MIN(horizon_ns, complete_ns));
}

/* "demo.c:12", or else the function. */
static char *describe_site(const struct heap_frames *sites, uint32_t stack)
{
    const struct heap_place place = heap_frame_place(sites, sites->owners[stack]);
    return *place.file ? string_format("%s:%" PRIu32, text_base_name(place.file), place.line)
                       : string_copy(sites->tree.functions.items[place.function].name);
}

void heap_objects_name(const struct heap_objects *objects, struct data_object *object)
{
    if (!object->allocating_stack || !objects->sites.profile)
        return;
    AUTO_FREE char *site = describe_site(&objects->sites, object->allocating_stack);
    AUTO_FREE char *name = string_format("[%s:%s]", object->name, site);
    object->name = profile_string(objects->tally->profile, name);
    object->allocating_stack = 0;
}

void heap_objects_finish(struct heap_objects *objects, const struct profile *sites)
{
    heap_frames_init(&objects->sites, sites);
    heap_frames_pass_helpers(&objects->sites);
    block_history_publish(&objects->history, UINT64_MAX);
    heap_objects_settle(objects, 0);
    vector_for_each (sample, &objects->unnamed) {
        heap_objects_name(objects, &sample->object);
        data_tally_add(objects->tally, sample);
    }
}

void heap_objects_deinit(struct heap_objects *objects)
{
    heap_frames_deinit(&objects->sites);
    block_history_deinit(&objects->history);
    vector_deinit(&objects->waiting);
    vector_deinit(&objects->unnamed);
    id_table_deinit(&objects->unnamed_index);
}
