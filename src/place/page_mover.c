#include "place/page_mover.h"

#include "base/hash.h"
#include "image/range_index.h"
#include "target/proc.h"

#include <errno.h>
#include <numa.h>
#include <numaif.h>
#include <unistd.h>

enum {
    /* A huge page can only move as a whole. It is one stretch where pages have 4 KiB. */
    STRETCH_PAGES = 512,
    MOST_FAILURES = 3,
};

struct stretch {
    size_t count;
    uintptr_t pages[STRETCH_PAGES];
    int wanted[STRETCH_PAGES];
    int actual[STRETCH_PAGES]; /* negative for a page that does not exist */
};

/* With `nodes` NULL it only asks where the pages are. */
static bool call_move_pages(struct page_mover *mover, pid_t tid, struct stretch *stretch,
                            const int *nodes)
{
    if (!stretch->count || numa_move_pages(tid, stretch->count, (void **)stretch->pages, nodes,
                                           stretch->actual, MPOL_MF_MOVE) >= 0)
        return true;
    /* These two mean that the process is ending. */
    if (errno != ESRCH && errno != EINVAL)
        mover->errnum = errno;
    return false;
}

static size_t count_misplaced(struct page_mover *mover, pid_t tid, struct stretch *stretch)
{
    size_t count = 0;
    if (call_move_pages(mover, tid, stretch, NULL))
        for (size_t i = 0; i < stretch->count; i++)
            count += stretch->actual[i] >= 0 && stretch->actual[i] != stretch->wanted[i];
    return count;
}

static int most_wanted_node(const struct page_mover *mover, const struct stretch *stretch)
{
    int best = 0;
    size_t most = 0;
    vector_for_each (node, mover->nodes) {
        size_t count = 0;
        for (size_t i = 0; i < stretch->count; i++)
            count += stretch->wanted[i] == node->id;
        best = count > most ? node->id : best;
        most = MAX(most, count);
    }
    return best;
}

/* The largest share goes last, so that a huge page ends up where most of it belongs. */
static void move_stretch(struct page_mover *mover, pid_t tid, const struct stretch *stretch)
{
    const int last = most_wanted_node(mover, stretch);
    for (int is_last = 0; is_last <= 1; is_last++) {
        struct stretch part = {0};
        for (size_t i = 0; i < stretch->count; i++) {
            if (stretch->actual[i] >= 0 && (stretch->wanted[i] == last) == is_last) {
                part.pages[part.count] = stretch->pages[i];
                part.wanted[part.count++] = stretch->wanted[i];
            }
        }
        call_move_pages(mover, tid, &part, part.wanted);
    }
}

static void settle(struct page_mover *mover, pid_t pid, pid_t tid, struct stretch *stretch)
{
    if (!stretch->count)
        return;
    const uint64_t key = hash_combine(stretch->pages[0], (uint64_t)pid) >> 1;
    const struct map_entry *const failures = map_find(&mover->failures, key);
    const size_t before =
        failures && failures->value >= MOST_FAILURES ? 0 : count_misplaced(mover, tid, stretch);
    if (before) {
        move_stretch(mover, tid, stretch);
        const size_t after = count_misplaced(mover, tid, stretch);
        mover->moved += before > after ? before - after : 0;
        if (after >= before && ++map_insert(&mover->failures, key)->value == MOST_FAILURES)
            mover->stuck += after;
    }
    stretch->count = 0;
}

static void sweep_mapping(struct page_mover *mover, pid_t pid, pid_t tid,
                          const struct proc_mapping *mapping)
{
    const struct placement *const placement = mover->placement;
    const uint64_t page_size = (uint64_t)getpagesize();
    const uint64_t stretch_size = STRETCH_PAGES * page_size;
    struct stretch stretch;
    stretch.count = 0;
    uint64_t page = mapping->start;
    const size_t rank = vector_address_rank(&placement->ranges, mapping->start);
    for (size_t i = rank ? rank - 1 : 0;
         i < placement->ranges.count && placement->ranges.items[i].start < mapping->end; i++) {
        const struct placed_range *const range = &placement->ranges.items[i];
        for (page = MAX(page, range->start - range->start % page_size);
             page < MIN(range->end, mapping->end); page += page_size) {
            if (stretch.count && page / stretch_size != stretch.pages[0] / stretch_size)
                settle(mover, pid, tid, &stretch);
            stretch.pages[stretch.count] = page;
            stretch.wanted[stretch.count++] = nodes_of_memory(mover->nodes, range->memory)->id;
            mover->has_met_range = true;
        }
    }
    settle(mover, pid, tid, &stretch);
}

void page_mover_sweep(struct page_mover *mover, pid_t pid, pid_t tid)
{
    AUTO_FREE char *text = proc_read(tid, "maps");
    struct proc_mapping mapping;
    for (char *at = text; at && proc_next_mapping(&at, &mapping);)
        if (mapping.is_readable)
            sweep_mapping(mover, pid, tid, &mapping);
}

void page_mover_deinit(struct page_mover *mover)
{
    map_deinit(&mover->failures);
}
