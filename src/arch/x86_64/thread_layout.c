#include "arch/interface/thread_layout.h"

#include "arch/x86_64/definitions.h"

enum { CONTROL_BLOCK_ALIGNMENT = 64, FURTHEST_ROBUST_LIST = 1024 };

/* The start of the block at the thread pointer. */
struct control_block {
    uint64_t self, blocks, self_again;
};

_Static_assert(offsetof(struct control_block, blocks) == THREAD_TABLE_OFFSET, "");

/* A program's block ends at the thread pointer, and keeps its alignment. */
int64_t thread_layout_program_block(uint64_t address, uint64_t size, uint64_t alignment)
{
    const uint64_t padding = alignment > 1 ? -(address + size) % alignment : 0;
    return (int64_t) - (size + padding);
}

/* The head is in the thread's control block, which begins with its own address. */
uint64_t thread_layout_find_pointer(uint64_t head, memory_reader *read, void *context)
{
    if (head < FURTHEST_ROBUST_LIST)
        return 0;
    for (uint64_t at = head - head % CONTROL_BLOCK_ALIGNMENT; at > head - FURTHEST_ROBUST_LIST;
         at -= CONTROL_BLOCK_ALIGNMENT) {
        struct control_block block;
        if (read(context, at, &block, sizeof block) != sizeof block)
            break;
        if (block.self == at && block.self_again == at)
            return at;
    }
    return 0;
}

bool thread_layout_has_handle(uint64_t thread_pointer, uint64_t handle)
{
    return handle && handle == thread_pointer;
}
