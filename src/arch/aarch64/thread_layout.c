/* The C library's record of a thread ends at the thread pointer, and its size varies. */
#include "arch/interface/thread_layout.h"

enum { LARGEST_RECORD = 4096 };

/* The head lies inside the record. */
uint64_t thread_layout_find_pointer(uint64_t head, memory_reader *read, void *context)
{
    (void)read, (void)context;
    return head;
}

bool thread_layout_has_handle(uint64_t thread_pointer, uint64_t handle)
{
    return handle && thread_pointer - handle <= LARGEST_RECORD;
}
