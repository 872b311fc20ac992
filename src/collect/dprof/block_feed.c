#include "collect/dprof/block_feed.h"

#include "base/clock.h"
#include "collect/heap/allocating_stacks.h"
#include "collect/heap/live_mappings.h"
#include "profile/keys.h"

/* Enough to leave the containers of C++, where nothing is inlined. */
enum { MOST_FRAMES = 24 };

struct feed {
    struct block_history *history;
    struct allocating_stacks stacks;
};

struct program {
    struct program_code code;
    struct live_mappings mappings; /* the probes ask about these before the history has them */
};

static void tell(void *context, const struct program *program, enum block_news_kind kind,
                 struct heap_block block)
{
    block_history_tell(((struct feed *)context)->history,
                       (struct block_news){block.time_ns, block.address, block.size,
                                           program->code.process.pid, block.stack, kind});
}

static void *on_started(void *context, pid_t pid, const char *name, void *parent_data,
                        uint64_t time_ns)
{
    (void)name;
    const struct program *const parent = parent_data;
    struct program *const program = memory_zeroed(1, sizeof *program);
    program_code_init(&program->code, &((struct feed *)context)->stacks, pid,
                      parent ? &parent->code : NULL);
    if (!parent)
        return program;
    vector_for_each (mapping, &parent->mappings)
        vector_push(&program->mappings, *mapping);
    tell(context, program, NEWS_FORKED,
         (struct heap_block){(uint64_t)parent->code.process.pid, .time_ns = time_ns});
    return program;
}

static void on_code_changed(void *context, void *data, char *maps)
{
    program_code_load(&((struct program *)data)->code, &((struct feed *)context)->stacks, maps);
}

/* Outer frames would only cost time to name. */
static uint32_t name_stack(void *context, void *data, const struct heap_stack *stack)
{
    struct heap_stack inner = *stack;
    inner.is_whole |= stack->count >= MOST_FRAMES;
    inner.count = MIN(stack->count, (size_t)MOST_FRAMES);
    struct allocating_stacks *const stacks = &((struct feed *)context)->stacks;
    const uint32_t id = allocating_stacks_name(stacks, &((struct program *)data)->code, &inner);
    profile_intern_sample(stacks->profile, id, 0);
    return id;
}

static void on_allocated(void *context, void *program, const struct heap_block *block)
{
    tell(context, program, NEWS_ALLOCATED, *block);
}

static void on_freed(void *context, void *program, uint64_t address, uint64_t time_ns)
{
    tell(context, program, NEWS_FREED, (struct heap_block){address, .time_ns = time_ns});
}

static void on_mapped(void *context, void *data, const struct heap_block *block)
{
    struct program *const program = data;
    const struct live_mapping mapping = {block->address, block->address + block->size};
    live_mappings_put(&program->mappings, mapping, NULL, NULL);
    tell(context, program, NEWS_MAPPED, *block);
}

static bool on_unmapped(void *context, void *data, uint64_t address, uint64_t size,
                        uint64_t time_ns)
{
    struct program *const program = data;
    if (!live_mappings_remove(&program->mappings, address, address + size, NULL, NULL))
        return false;
    tell(context, program, NEWS_UNMAPPED, (struct heap_block){address, size, .time_ns = time_ns});
    return true;
}

static void on_ended(void *context, void *data, allocator_set allocators, uint64_t time_ns)
{
    (void)allocators;
    AUTO_FREE struct program *program = data;
    tell(context, program, NEWS_ENDED, (struct heap_block){.time_ns = time_ns});
    program_code_deinit(&program->code);
    vector_deinit(&program->mappings);
}

static void on_caught_up(void *context, uint64_t time_ns)
{
    block_history_publish(((struct feed *)context)->history, time_ns);
}

struct error *block_feed_run(const struct probe_options *options, struct block_history *history,
                             struct profile *sites, _Atomic uint64_t *ended_ns,
                             struct heap_probe_result *out)
{
    struct feed feed = {history};
    profile_add_value_type(sites, VALUE_SAMPLES, "count");
    allocating_stacks_init(&feed.stacks, sites, (struct runtime_options){.is_off = true});
    const struct heap_consumer consumer = {&feed,        on_started,  on_code_changed, name_stack,
                                           on_allocated, on_freed,    on_mapped,       on_unmapped,
                                           on_ended,     on_caught_up};
    struct error *const error =
        heap_probes_run(&(struct heap_probe_options){*options, 1}, &consumer, out);
    *ended_ns = clock_now_ns();
    allocating_stacks_finish(&feed.stacks);
    return error;
}
