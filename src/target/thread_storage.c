#include "target/thread_storage.h"

#include "arch/arch.h"
#include "target/memory.h"

#include <sys/syscall.h>
#include <unistd.h>

/* glibc registers a list of robust futexes for every thread, and keeps its head in the thread's
 * own data. */
uint64_t thread_storage_pointer(pid_t tid)
{
    uint64_t head = 0;
    size_t size = 0;
    if (syscall(SYS_get_robust_list, tid, &head, &size) != 0)
        return 0;
    return thread_layout_find_pointer(head, target_reader, &tid);
}

static uint64_t read_word(pid_t tid, uint64_t address)
{
    uint64_t word = 0;
    return target_read(tid, address, &word, sizeof word) == sizeof word ? word : 0;
}

static uint64_t table_entry_size(const struct process *process)
{
    vector_for_each (module, &process->space.modules)
        if (module->file && strstr(module->file->path, "musl"))
            return sizeof(uint64_t);
    return 2 * sizeof(uint64_t);
}

uint64_t thread_storage_block(const struct thread *thread, uint64_t thread_pointer,
                              const struct thread_block *block, uint64_t bias)
{
    if (block->anchor == ANCHOR_FIXED)
        return thread_pointer + (uint64_t)block->addend;
    const uint64_t word =
        block->anchor == ANCHOR_NONE ? 0 : read_word(thread->tid, block->slot + bias);
    if (!word)
        return 0;
    if (block->anchor == ANCHOR_OFFSET)
        return thread_pointer + word + (uint64_t)block->addend;
    const uint64_t table = read_word(thread->tid, thread_pointer + THREAD_TABLE_OFFSET);
    const uint64_t start = read_word(thread->tid, table + word * table_entry_size(thread->process));
    return start == UINT64_MAX ? 0 : start;
}
