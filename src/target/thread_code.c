#include "target/thread_code.h"

#include "image/symbols.h"
#include "target/memory.h"

static bool function_at(void *context, uint64_t address, struct code_span *out)
{
    const struct thread *const thread = context;
    const struct module *const module = address_space_find(&thread->process->space, address);
    struct image *const image = module && module->file ? module->file->image : NULL;
    struct image_symbol symbol;
    if (!image || !image_info(image)->is_native ||
        !image_function_at(image, address - module->bias, &symbol))
        return false;
    size_t available = 0;
    const uint8_t *const bytes = image_bytes_at(image, symbol.address, &available);
    *out = (struct code_span){symbol.address + module->bias, bytes, MIN(available, symbol.size)};
    return bytes;
}

/* The thread may have ended since its sample, while its process lives on. */
size_t thread_code_read(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct thread *const thread = context;
    const size_t count = target_read(thread->tid, address, buffer, size);
    return count || thread->tid == thread->process->pid
               ? count
               : target_read(thread->process->pid, address, buffer, size);
}

struct code_source thread_code_source(struct thread *thread)
{
    return (struct code_source){function_at, thread_code_read, thread};
}
