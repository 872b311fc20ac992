#include "target/thread_storage.h"

#include "target/memory.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { CONTROL_BLOCK_ALIGNMENT = 64, FURTHEST_ROBUST_LIST = 1024 };

/* The start of the block at the thread pointer. */
struct control_block {
    uint64_t self, blocks, self_again;
};

/* glibc registers a list of robust futexes for every thread, and keeps its head in the thread's
 * control block. That block begins with its own address. */
uint64_t thread_storage_pointer(pid_t tid)
{
    uint64_t head = 0;
    size_t size = 0;
    if (syscall(SYS_get_robust_list, tid, &head, &size) != 0 || head < FURTHEST_ROBUST_LIST)
        return 0;
    for (uint64_t at = head - head % CONTROL_BLOCK_ALIGNMENT; at > head - FURTHEST_ROBUST_LIST;
         at -= CONTROL_BLOCK_ALIGNMENT) {
        struct control_block block;
        if (target_read(tid, at, &block, sizeof block) != sizeof block)
            break;
        if (block.self == at && block.self_again == at)
            return at;
    }
    return 0;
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
    const uint64_t table =
        read_word(thread->tid, thread_pointer + offsetof(struct control_block, blocks));
    const uint64_t start = read_word(thread->tid, table + word * table_entry_size(thread->process));
    return start == UINT64_MAX ? 0 : start;
}
