#include "collect/heap/books.h"

#include "base/text.h"
#include "profile/heap_keys.h"

#include <inttypes.h>
#include <math.h>

enum { SIZE_CLASS_COUNT = 64 };

void heap_books_init(struct heap_books *books, struct profile *profile, uint64_t every)
{
    heap_profile_begin(profile, every);
    *books =
        (struct heap_books){profile, every, .step_due_ns = heap_history_due_ns(&profile->heap)};
    vector_resize(&books->thread_names, 1);
}

static void end_step(struct heap_books *books)
{
    struct heap_history *const history = &books->profile->heap;
    vector_for_each (index, &books->sites_in_step) {
        struct block_site *const site = &books->sites.items[*index];
        heap_history_add(history, site->stack, site->labels, site->in_step);
        site->in_step = (struct heap_amounts){0};
        site->is_in_step = false;
    }
    books->sites_in_step.count = 0;
    heap_history_end_step(history, (struct heap_step){books->now_ns,
                                                      (uint64_t)llround(books->highest_in_step),
                                                      books->resident});
    books->step_due_ns = heap_history_due_ns(history);
    books->highest_in_step = books->level.bytes;
}

void heap_books_advance(struct heap_books *books, uint64_t now_ns)
{
    books->now_ns = MAX(books->now_ns, now_ns);
    if (books->now_ns >= books->step_due_ns)
        end_step(books);
}

/* How many blocks a sampled one of this size stands for. */
static double weight_of(const struct heap_books *books, uint64_t size)
{
    return books->every == 1 || !size ? 1 : -1 / expm1(-(double)size / (double)books->every);
}

/* Rounding errors must not be left as memory that is held. */
static double sum_of_blocks(double sum, uint64_t block_count)
{
    return block_count ? sum : 0;
}

/* Returns whether that is a new peak. A block that is replaced by its like must not make one out of
 * a rounding error. */
static bool change_level(struct heap_level *level, int blocks, double bytes)
{
    level->block_count += (uint64_t)blocks;
    level->bytes = sum_of_blocks(level->bytes + bytes, level->block_count);
    if (level->bytes < level->peak_bytes + 0.5)
        return false;
    level->peak_bytes = level->bytes;
    return true;
}

/* `blocks` is 1 or -1. */
static void change(struct heap_books *books, struct heap_account *account, struct live_block block,
                   int blocks)
{
    struct block_site *const site = &books->sites.items[block.site];
    if (site->last_change <= books->peak_change)
        site->bytes_at_peak = site->amounts.held_bytes;
    site->last_change = ++books->changes;

    const double objects = blocks * weight_of(books, block.size);
    const double bytes = objects * (double)block.size;
    const struct heap_amounts amounts = {blocks > 0 ? objects : 0, blocks > 0 ? bytes : 0, objects,
                                         bytes};
    if (!site->is_in_step)
        vector_push(&books->sites_in_step, block.site);
    site->is_in_step = true;
    heap_amounts_add(&site->in_step, amounts);
    heap_amounts_add(&site->amounts, amounts);
    site->block_count += (uint64_t)blocks;
    site->amounts.held_objects = sum_of_blocks(site->amounts.held_objects, site->block_count);
    site->amounts.held_bytes = sum_of_blocks(site->amounts.held_bytes, site->block_count);

    change_level(&account->level, blocks, bytes);
    if (change_level(&books->level, blocks, bytes)) {
        books->peak_change = books->changes;
        books->peak_ns = books->now_ns;
    }
    books->highest_in_step = MAX(books->highest_in_step, books->level.bytes);
}

uint32_t heap_books_thread(struct heap_books *books, const char *name)
{
    for (uint32_t i = 1; i < books->thread_names.count; i++)
        if (text_equal(books->thread_names.items[i], name))
            return i;
    if (books->thread_names.count <= MOST_THREAD_NAMES + 1)
        vector_push(&books->thread_names,
                    profile_string(books->profile, books->thread_names.count > MOST_THREAD_NAMES
                                                       ? OTHER_THREADS
                                                       : name));
    return (uint32_t)books->thread_names.count - 1;
}

static struct heap_owner owner_of(const struct heap_books *books,
                                  const struct heap_account *account, uint32_t thread)
{
    return (struct heap_owner){account->owner.pid, account->owner.process,
                               books->thread_names.items[thread]};
}

static uint32_t labels_of(const struct heap_books *books, struct heap_account *account,
                          uint32_t thread, uint64_t size)
{
    const size_t first = (size_t)thread * SIZE_CLASS_COUNT;
    if (first >= account->labels.count)
        vector_resize(&account->labels, first + SIZE_CLASS_COUNT);
    uint32_t *const labels =
        &account->labels.items[first + (size_t)__builtin_ctzll(heap_size_class(size))];
    if (!*labels) {
        const struct heap_owner owner = owner_of(books, account, thread);
        *labels = heap_profile_labels(books->profile, &owner, size, books->every);
    }
    return *labels;
}

void heap_books_allocate(struct heap_books *books, struct heap_account *account,
                         struct block_origin origin, uint64_t address, uint64_t size)
{
    heap_books_free(books, account, address);
    const uint32_t labels = labels_of(books, account, origin.thread, size);
    struct map_entry *const known = map_insert(&books->site_index, map_pair(origin.stack, labels));
    if (!known->value) {
        vector_push(&books->sites, {origin.stack, labels});
        known->value = books->sites.count;
    }
    const struct live_block block = {address, size, (uint32_t)known->value - 1};
    live_blocks_add(&account->blocks, block);
    change(books, account, block, 1);
}

void heap_books_free(struct heap_books *books, struct heap_account *account, uint64_t address)
{
    struct live_block block;
    if (live_blocks_take(&account->blocks, address, &block))
        change(books, account, block, -1);
}

static void count_unmapping(void *context, struct live_mapping gone)
{
    ((struct heap_books *)context)->mapping_sites.items[gone.site].held -= gone.end - gone.start;
}

bool heap_books_unmap(struct heap_books *books, struct heap_account *account, uint64_t start,
                      uint64_t end)
{
    return live_mappings_remove(&account->mappings, start, end, count_unmapping, books);
}

void heap_books_map(struct heap_books *books, struct heap_account *account,
                    struct block_origin origin, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    /* The labels of any class tell the owners apart. */
    struct map_entry *const known =
        map_insert(&books->mapping_site_index,
                   map_pair(origin.stack, labels_of(books, account, origin.thread, 0)));
    if (!known->value) {
        vector_push(&books->mapping_sites, {origin.stack, owner_of(books, account, origin.thread)});
        known->value = books->mapping_sites.count;
    }
    struct mapping_site *const site = &books->mapping_sites.items[known->value - 1];
    site->mapped += end - start;
    site->held += end - start;
    live_mappings_put(&account->mappings,
                      (struct live_mapping){start, end, (uint32_t)known->value - 1},
                      count_unmapping, books);
}

static void take_away(struct heap_books *books, struct heap_account *account,
                      struct live_block block, enum account_fate fate)
{
    change(books, account, block, -1);
    if (fate != ACCOUNT_IS_LEFT)
        return;
    struct block_site *const site = &books->sites.items[block.site];
    const double objects = weight_of(books, block.size);
    site->left_objects += objects;
    site->left_bytes += objects * (double)block.size;
}

void heap_books_close(struct heap_books *books, struct heap_account *account,
                      enum account_fate fate)
{
    if (fate != ACCOUNT_LASTS)
        map_for_each (entry, &account->blocks.by_address)
            take_away(books, account, live_blocks_read(&account->blocks, entry), fate);
    if (fate == ACCOUNT_IS_WIPED)
        heap_books_unmap(books, account, 0, UINT64_MAX);
    live_blocks_deinit(&account->blocks);
    vector_deinit(&account->mappings);
    vector_deinit(&account->labels);
}

static void write_site(const struct heap_books *books, const struct block_site *site)
{
    struct heap_amounts amounts = site->amounts;
    amounts.held_objects += site->left_objects;
    amounts.held_bytes += site->left_bytes;
    heap_profile_add(books->profile, site->stack, site->labels, amounts,
                     site->last_change <= books->peak_change ? site->amounts.held_bytes
                                                             : site->bytes_at_peak);
}

void heap_books_finish(struct heap_books *books)
{
    end_step(books);
    vector_for_each (site, &books->sites)
        write_site(books, site);
    vector_for_each (site, &books->mapping_sites)
        heap_profile_add_mapped(books->profile, site->stack, &site->owner, site->mapped,
                                site->held);
    if (books->peak_change)
        profile_set_property(books->profile, PROPERTY_PEAK_NS, "%" PRIu64, books->peak_ns);
    vector_deinit(&books->thread_names);
    vector_deinit(&books->sites);
    vector_deinit(&books->sites_in_step);
    vector_deinit(&books->mapping_sites);
    map_deinit(&books->site_index);
    map_deinit(&books->mapping_site_index);
}
