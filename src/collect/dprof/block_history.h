/* Says which block held an address at the moment of a sample, although addresses are reused and
 * both the samples and the news of blocks come late.
 *
 * One thread tells the news, and another asks. The news waits in a queue, and is applied only up to
 * the time that is asked about, so questions must come in order of time. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

#include <pthread.h>
#include <sys/types.h>

enum block_news_kind {
    NEWS_ALLOCATED,
    NEWS_FREED,
    NEWS_MAPPED,
    NEWS_UNMAPPED,
    NEWS_FORKED, /* `address` is the id of the parent, whose blocks the process begins with */
    NEWS_ENDED,  /* its blocks are gone, or are watched no longer */
};

struct block_news {
    uint64_t time_ns, address, size;
    pid_t pid;
    uint32_t stack;
    enum block_news_kind kind;
};

struct news_list {
    struct block_news *items;
    size_t count, capacity;
};

/* All zeroes is an empty history. */
struct block_history {
    struct news_list told; /* the teller's */
    pthread_mutex_t lock;
    struct news_list published;
    uint64_t published_ns;
    /* The asker's: */
    struct news_list waiting;
    size_t next;
    uint64_t complete_ns, applied_ns;
    struct map finders; /* by process */
};

/* For the teller. The second says that everything before that time has been told. */
void block_history_tell(struct block_history *history, struct block_news news);
void block_history_publish(struct block_history *history, uint64_t complete_ns);

/* The rest is for the asker. This takes in what has been published, and returns the time up to
 * which questions can be answered. */
uint64_t block_history_fetch(struct block_history *history);
/* No earlier time will be asked about. */
void block_history_pass(struct block_history *history, uint64_t time_ns);

struct found_block {
    uint32_t stack; /* that allocated it; 0 if there was none */
    bool is_mapping;
    uint64_t start;
};

struct found_block block_history_find(struct block_history *history, pid_t pid, uint64_t address,
                                      uint64_t time_ns);
void block_history_deinit(struct block_history *history);
