/* Adds up sampled blocks by site: a stack, a process, a thread's name and a class of sizes.
 *
 * Each block counts 1 / p times, where p = 1 - e^(-size / every) is the chance that it had to be
 * sampled. That makes every total unbiased, whatever the sizes and their order.
 *
 * The peak costs nothing to follow. Changes are numbered, and a site that changes for the first
 * time since the latest peak first notes what it held. One that has not changed still holds that.
 */
#pragma once

#include "collect/heap/live_blocks.h"
#include "collect/heap/live_mappings.h"
#include "profile/heap/heap_profile.h"

/* Threads that are named after their requests must not make the profile grow for ever. */
enum { MOST_THREAD_NAMES = 256 };

struct block_origin {
    uint32_t stack;
    uint32_t thread; /* from `heap_books_thread`; 0 for one that goes by its program's name */
};

struct block_site {
    uint32_t stack, labels;
    struct heap_amounts amounts, in_step;
    bool is_in_step;
    double left_objects, left_bytes; /* by processes that ended before the run did */
    uint64_t block_count;            /* live ones */
    uint64_t last_change;
    double bytes_at_peak; /* if `last_change` is after the peak */
};

struct mapping_site {
    uint32_t stack;
    struct heap_owner owner;
    uint64_t mapped, held;
};

/* What is held, and the most that has been. */
struct heap_level {
    uint64_t block_count;
    double bytes, peak_bytes;
};

/* One program's part of the books. It starts as zeroes but for its owner. */
struct heap_account {
    struct heap_owner owner; /* its names are interned in the profile */
    struct live_blocks blocks;
    struct live_mappings mappings;
    struct heap_level level;
    VECTOR(uint32_t) labels; /* by thread and class of sizes; 0 until they are needed */
};

struct heap_books {
    struct profile *profile;
    uint64_t every;
    VECTOR(const char *) thread_names; /* interned; the first is NULL */
    VECTOR(struct block_site) sites;
    VECTOR(uint32_t) sites_in_step; /* that have changed in the open step of the history */
    VECTOR(struct mapping_site) mapping_sites;
    struct map site_index, mapping_site_index; /* (stack, labels) -> 1 + an index */
    struct heap_level level;
    uint64_t changes, peak_change;
    uint64_t now_ns, peak_ns, step_due_ns; /* from the run's start */
    double highest_in_step;
    struct heap_resident resident; /* of all processes; the caller keeps it up to date */
};

/* Also gives the empty profile its columns. */
void heap_books_init(struct heap_books *books, struct profile *profile, uint64_t every);
/* Sets the time of the changes that follow. It never goes back. */
void heap_books_advance(struct heap_books *books, uint64_t now_ns);

/* The number of the threads that have this name. */
uint32_t heap_books_thread(struct heap_books *books, const char *name);
/* A block that is still listed at that address was freed unseen. */
void heap_books_allocate(struct heap_books *books, struct heap_account *account,
                         struct block_origin origin, uint64_t address, uint64_t size);
/* Any address will do. */
void heap_books_free(struct heap_books *books, struct heap_account *account, uint64_t address);
void heap_books_map(struct heap_books *books, struct heap_account *account,
                    struct block_origin origin, uint64_t start, uint64_t end);
/* Returns whether any of that range was listed. */
bool heap_books_unmap(struct heap_books *books, struct heap_account *account, uint64_t start,
                      uint64_t end);

/* What becomes of an account's blocks. */
enum account_fate {
    ACCOUNT_LASTS,    /* to the end of the run */
    ACCOUNT_IS_LEFT,  /* its process has ended: they were never freed, but no longer take room */
    ACCOUNT_IS_WIPED, /* by an exec, which is as good as freeing them */
};

/* Frees what the account owns. */
void heap_books_close(struct heap_books *books, struct heap_account *account,
                      enum account_fate fate);
/* Writes the samples and the last step, and frees the books. */
void heap_books_finish(struct heap_books *books);
