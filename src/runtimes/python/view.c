#include "runtimes/python/view.h"

enum {
    PAGE = 4096,        /* or a part of one, so all of it can be read if any can */
    WIDEST_GAP = 1024,  /* to copy so much more is quicker than to find the page again */
    MOST_RANGES = 1024, /* that the kernel takes at once */
    MOST_CALLS = 8192,
    MOST_BLOCKS = (32 << 20) / PYTHON_BLOCK_SIZE,
    LONGEST_TRAIL = 1 << 15,
    MOST_OLD_SLOTS = 1 << 14,
};

void python_view_deinit(struct python_view *view)
{
    vector_deinit(&view->wanted);
    vector_deinit(&view->blocks);
    vector_deinit(&view->ranges);
    map_deinit(&view->slots);
}

void python_view_begin(struct python_view *view, const struct unwind_memory *stack)
{
    if (view->slots.count > MOST_OLD_SLOTS + 2 * view->blocks.count || view->look == UINT32_MAX)
        python_view_deinit(view);
    view->look = view->look % UINT32_MAX + 1;
    view->stack = stack;
    view->trail = NULL;
    view->has_failed = false;
    view->blocks.count = view->wanted.count = 0;
    view->calls = 0;
}

static const uint8_t *held_block(const struct python_view *view, uint64_t block)
{
    const struct map_entry *const slot = map_find(&view->slots, block);
    return slot && slot->value >> 32 == view->look ? view->blocks.items[(uint32_t)slot->value].bytes
                                                   : NULL;
}

/* Nothing is mapped at the very start or end, and the latter would overflow. */
static bool is_plausible(uint64_t address)
{
    return address >= PAGE && address <= INT64_MAX;
}

void python_want(struct python_view *view, uint64_t address, size_t size)
{
    if (!is_plausible(address))
        return;
    for (uint64_t block = address - address % PYTHON_BLOCK_SIZE;
         block < address + size && view->wanted.count < MOST_BLOCKS; block += PYTHON_BLOCK_SIZE)
        if (!held_block(view, block))
            vector_push(&view->wanted, block);
}

void python_want_trail(struct python_view *view, const struct python_trail *trail)
{
    vector_for_each (block, trail)
        python_want(view, *block, 1);
}

/* It ends at the first byte that cannot be read. What follows is read when it is needed. */
static void read_ranges(struct python_view *view, const struct iovec *ranges, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += ranges[i].iov_len;
    const size_t needed = view->blocks.count + size / PYTHON_BLOCK_SIZE;
    if (needed > MOST_BLOCKS || view->calls++ >= MOST_CALLS)
        return;
    vector_reserve(&view->blocks, needed);
    size_t left =
        runtime_read_ranges(view->host, ranges, count, view->blocks.items + view->blocks.count) /
        PYTHON_BLOCK_SIZE;
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < ranges[i].iov_len && left; at += PYTHON_BLOCK_SIZE, left--)
            map_insert(&view->slots, (uintptr_t)ranges[i].iov_base + at)->value =
                map_pair(view->look, (uint32_t)view->blocks.count++);
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void python_fetch(struct python_view *view)
{
    vector_sort(&view->wanted, compare_addresses);
    view->ranges.count = 0;
    uint64_t end = 0;
    vector_for_each (block, &view->wanted) {
        if (*block < end)
            continue;
        if (view->ranges.count && *block - end <= WIDEST_GAP)
            vector_last(&view->ranges).iov_len += *block + PYTHON_BLOCK_SIZE - end;
        else
            vector_push(&view->ranges, {(void *)*block, PYTHON_BLOCK_SIZE});
        end = *block + PYTHON_BLOCK_SIZE;
    }
    view->wanted.count = 0;
    for (size_t done = 0; done < view->ranges.count; done += MOST_RANGES)
        read_ranges(view, view->ranges.items + done, MIN(view->ranges.count - done, MOST_RANGES));
}

void python_leave_trail(struct python_view *view, struct python_trail *trail)
{
    view->trail = trail;
    if (trail)
        trail->count = 0;
}

/* The fields of one object are read in no order, so it looks a few steps back. */
static void add_to_trail(struct python_trail *trail, uint64_t block)
{
    for (size_t back = 1; back <= MIN(trail->count, 4); back++)
        if (trail->items[trail->count - back] == block)
            return;
    if (trail->count < LONGEST_TRAIL)
        vector_push(trail, block);
}

void python_extend_trail(struct python_trail *trail, uint64_t address, size_t size)
{
    const uint64_t end = address + MIN(size, PAGE - address % PAGE);
    for (uint64_t block = address - address % PYTHON_BLOCK_SIZE; block < end;
         block += PYTHON_BLOCK_SIZE)
        add_to_trail(trail, block);
}

static const uint8_t *find_block(struct python_view *view, uint64_t block)
{
    const uint8_t *bytes = held_block(view, block);
    if (!bytes && is_plausible(block)) {
        read_ranges(view, &(struct iovec){(void *)(block - block % PAGE), PAGE}, 1);
        bytes = held_block(view, block);
    }
    if (bytes && view->trail)
        add_to_trail(view->trail, block);
    return bytes;
}

bool python_read(struct python_view *view, uint64_t address, void *buffer, size_t size)
{
    const struct unwind_memory *const stack = view->stack;
    if (stack && size && stack->size >= size && address - stack->address <= stack->size - size) {
        memcpy(buffer, stack->bytes + (address - stack->address), size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        const size_t offset = (address + done) % PYTHON_BLOCK_SIZE;
        const size_t part = MIN(size - done, PYTHON_BLOCK_SIZE - offset);
        const uint8_t *const bytes = find_block(view, address + done - offset);
        if (!bytes) {
            memset(buffer, 0, size);
            view->has_failed = true;
            return false;
        }
        memcpy((uint8_t *)buffer + done, bytes + offset, part);
        done += part;
    }
    return true;
}
