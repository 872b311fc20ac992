#include "collect/dprof/block_history.h"

#include "collect/dprof/block_finder.h"

enum { LARGEST_BATCH = 1 << 16 };

static void move_news(struct news_list *to, struct news_list *from)
{
    if (!from->count)
        return;
    vector_reserve(to, to->count + from->count);
    memcpy(to->items + to->count, from->items, from->count * sizeof *from->items);
    to->count += from->count;
    from->count = 0;
}

void block_history_publish(struct block_history *history, uint64_t complete_ns)
{
    pthread_mutex_lock(&history->lock);
    move_news(&history->published, &history->told);
    history->published_ns = MAX(history->published_ns, complete_ns);
    pthread_mutex_unlock(&history->lock);
}

void block_history_tell(struct block_history *history, struct block_news news)
{
    vector_push(&history->told, news);
    if (history->told.count == LARGEST_BATCH)
        block_history_publish(history, 0);
}

uint64_t block_history_fetch(struct block_history *history)
{
    struct news_list *const waiting = &history->waiting;
    if (history->next > waiting->count / 2) {
        waiting->count -= history->next;
        memmove(waiting->items, waiting->items + history->next,
                waiting->count * sizeof *waiting->items);
        history->next = 0;
    }
    pthread_mutex_lock(&history->lock);
    move_news(waiting, &history->published);
    history->complete_ns = history->published_ns;
    pthread_mutex_unlock(&history->lock);
    return history->complete_ns;
}

static struct block_finder *finder_of(struct block_history *history, pid_t pid)
{
    struct map_entry *const entry = map_insert(&history->finders, (uint32_t)pid);
    if (!entry->pointer)
        entry->pointer = memory_zeroed(1, sizeof(struct block_finder));
    return entry->pointer;
}

static void forget(struct block_history *history, pid_t pid)
{
    AUTO_FREE struct block_finder *finder = finder_of(history, pid);
    block_finder_deinit(finder);
    map_remove(&history->finders, (uint32_t)pid);
}

static void inherit(struct block_history *history, struct block_finder *finder, pid_t parent)
{
    const struct block_finder *const inherited = map_pointer(&history->finders, (uint32_t)parent);
    block_finder_deinit(finder);
    *finder = inherited ? block_finder_copy(inherited) : (struct block_finder){0};
}

static void apply(struct block_history *history, const struct block_news *news)
{
    struct block_finder *const finder = finder_of(history, news->pid);
    const uint64_t end = news->address + news->size;
    switch (news->kind) {
    case NEWS_ALLOCATED:
        block_finder_add(finder, (struct live_block){news->address, news->size, news->stack});
        break;
    case NEWS_FREED:
        block_finder_remove(finder, news->address);
        break;
    case NEWS_MAPPED:
        live_mappings_put(&finder->mappings, (struct live_mapping){news->address, end, news->stack},
                          NULL, NULL);
        break;
    case NEWS_UNMAPPED:
        live_mappings_remove(&finder->mappings, news->address, end, NULL, NULL);
        break;
    case NEWS_FORKED:
        inherit(history, finder, (pid_t)news->address);
        break;
    case NEWS_ENDED:
        forget(history, news->pid);
    }
}

void block_history_pass(struct block_history *history, uint64_t time_ns)
{
    for (; history->next < history->waiting.count; history->next++) {
        const struct block_news *const news = &history->waiting.items[history->next];
        if (news->time_ns > time_ns)
            return;
        apply(history, news);
        history->applied_ns = MAX(history->applied_ns, news->time_ns);
    }
}

struct found_block block_history_find(struct block_history *history, pid_t pid, uint64_t address,
                                      uint64_t time_ns)
{
    block_history_pass(history, time_ns);
    const struct block_finder *const finder = map_pointer(&history->finders, (uint32_t)pid);
    /* No name is better than that of the address's next owner. */
    if (!finder || time_ns < history->applied_ns)
        return (struct found_block){0};
    struct live_block block;
    if (block_finder_find(finder, address, &block))
        return (struct found_block){block.site, false, block.address};
    const struct live_mapping *const mapping = live_mappings_find(&finder->mappings, address);
    return mapping ? (struct found_block){mapping->site, true, mapping->start}
                   : (struct found_block){0};
}

void block_history_deinit(struct block_history *history)
{
    map_for_each (entry, &history->finders) {
        block_finder_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&history->finders);
    vector_deinit(&history->told);
    vector_deinit(&history->published);
    vector_deinit(&history->waiting);
}
