#include "collect/runtimes/process_runtimes.h"

#include "image/dynamic.h"
#include "runtimes/registry.h"
#include "target/locks.h"
#include "target/memory.h"
#include "target/thread_storage.h"

/* The thread may have ended since its sample, while its process lives on. */
static size_t read_memory(void *context, const struct iovec *ranges, size_t count, void *buffer)
{
    const struct hosted_runtime *const runtime = context;
    const struct thread *const thread = runtime->thread;
    const size_t size = target_read_ranges(thread->tid, ranges, count, buffer);
    return size || runtime->sample.is_still || thread->tid == thread->process->pid
               ? size
               : target_read_ranges(thread->process->pid, ranges, count, buffer);
}

static uint64_t find_export(void *context, const char *name)
{
    const struct runtime_host *const host = &((const struct hosted_runtime *)context)->host;
    const uint64_t address = image_find_export(host->image, name);
    return address ? address + host->bias : 0;
}

static struct hosted_runtime *start(const struct runtime_class *class, const struct module *module,
                                    struct thread *thread, uint64_t serial)
{
    struct hosted_runtime *const runtime = memory_zeroed(1, sizeof *runtime);
    *runtime = (struct hosted_runtime){class, .serial = serial, .thread = thread};
    runtime->host = (struct runtime_host){read_memory, find_export, runtime,
                                          image_retain(module->file->image), module->bias};
    runtime->state = class->create(&runtime->host);
    return runtime;
}

static void end(struct hosted_runtime *runtime)
{
    if (runtime->state)
        runtime->class->destroy(runtime->state);
    image_release(runtime->host.image);
    runtime_host_deinit(&runtime->host);
    runtime_edits_deinit(&runtime->edits);
    map_deinit(&runtime->books.locations);
    free(runtime);
}

static const struct runtime_class *class_of(struct mapped_file *file)
{
    if (!file || !file->image)
        return NULL;
    if (!file->was_searched_for_runtime)
        file->runtime_class = runtime_find_class(file->image);
    file->was_searched_for_runtime = true;
    return file->runtime_class;
}

static bool is_hosted_for(const struct hosted_runtime *runtime, const struct module *module)
{
    return module->file && module->file->image == runtime->host.image &&
           module->bias == runtime->host.bias;
}

static void end_departed(struct process_runtimes *runtimes, const struct process *process)
{
    for (size_t i = runtimes->count; i-- > 0;) {
        bool is_mapped = false;
        vector_for_each (module, &process->space.modules)
            is_mapped |= is_hosted_for(runtimes->items[i], module);
        if (is_mapped && runtimes->instance == process->instance)
            continue;
        end(runtimes->items[i]);
        runtimes->items[i] = runtimes->items[--runtimes->count];
    }
}

/* V8 maps a part of its own file again, near the code that it makes. That is no second runtime. */
static bool holds_start_of_code(const struct module *module)
{
    return module->start <= image_info(module->file->image)->text_start + module->bias;
}

static void search(struct process_runtimes *runtimes, struct thread *thread)
{
    const struct process *const process = thread->process;
    end_departed(runtimes, process);
    vector_for_each (module, &process->space.modules) {
        const struct runtime_class *const class = class_of(module->file);
        bool is_new = class && holds_start_of_code(module) && runtimes->count < MOST_RUNTIMES;
        for (size_t i = 0; is_new && i < runtimes->count; i++)
            is_new = !is_hosted_for(runtimes->items[i], module);
        if (is_new)
            runtimes->items[runtimes->count++] =
                start(class, module, thread, ++runtimes->last_serial);
    }
    runtimes->instance = process->instance;
    runtimes->space_changes = process->space.changes;
}

struct process_runtimes *process_runtimes_find(struct thread *thread)
{
    struct process *const process = thread->process;
    if (!process->runtime_data)
        process->runtime_data = memory_zeroed(1, sizeof(struct process_runtimes));
    struct process_runtimes *const runtimes = process->runtime_data;
    if (runtimes->instance != process->instance ||
        runtimes->space_changes != process->space.changes)
        search(runtimes, thread);
    for (size_t i = 0; i < runtimes->count; i++)
        runtimes->items[i]->thread = thread;
    return runtimes->count ? runtimes : NULL;
}

static pid_t inner_tid_of(struct thread *thread)
{
    struct proc_status status;
    if (!thread->inner_tid && process_has_own_ids(thread->process))
        return thread->tid;
    if (!thread->inner_tid)
        thread->inner_tid =
            proc_read_status(thread->tid, &status) ? status.inner_tid ?: thread->tid : -1;
    return thread->inner_tid;
}

void process_runtimes_introduce(struct process_runtimes *runtimes, struct thread *thread,
                                const struct registers *registers)
{
    if (!thread->runtime_data)
        thread->runtime_data = memory_zeroed(1, sizeof(struct thread_runtimes));
    struct thread_runtimes *const known = thread->runtime_data;
    /* Each search may follow an exec, or the C library's setting of the pointer. */
    if (registers_has(registers, REGISTER_THREAD_POINTER))
        known->thread_pointer = registers->value[REGISTER_THREAD_POINTER];
    else if (known->serial != runtimes->last_serial ||
             (!known->thread_pointer && known->space_changes != runtimes->space_changes))
        known->thread_pointer = thread_storage_pointer(thread->tid);
    known->serial = runtimes->last_serial;
    known->space_changes = runtimes->space_changes;
    for (size_t i = 0; i < runtimes->count; i++) {
        struct hosted_runtime *const runtime = runtimes->items[i];
        if (known->of[i].serial != runtime->serial)
            known->of[i] = (struct thread_notes){runtime->serial};
        runtime->sample = (struct runtime_sample){inner_tid_of(thread), known->thread_pointer,
                                                  known->of[i].notes, registers};
    }
}

void process_runtimes_destroy(void *runtimes)
{
    struct process_runtimes *const typed = runtimes;
    for (size_t i = 0; i < typed->count; i++)
        end(typed->items[i]);
    free(typed);
}

const struct runtime_wait *thread_runtime_wait(const struct thread *thread, uint32_t token)
{
    const struct thread_runtimes *const known = thread->runtime_data;
    return known && known->wait.name && known->wait_token == token ? &known->wait : NULL;
}

pid_t thread_runtime_read_holder(struct thread *waiter, uint64_t lock)
{
    const struct thread_runtimes *const known = waiter->runtime_data;
    const struct process_runtimes *const runtimes = known ? process_runtimes_find(waiter) : NULL;
    for (size_t i = 0; runtimes && i < runtimes->count; i++) {
        const struct hosted_runtime *const runtime = runtimes->items[i];
        if (runtime->serial == known->wait_serial && runtime->class->read_holder)
            return runtime->class->read_holder(runtime->state, lock);
    }
    return OWNER_UNKNOWN;
}
