/* A program's own account of its blocks, by allocating function, in `profkit heap`'s metrics. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define SITE __attribute__((noinline, noclone, used))

struct site {
    const char *name;
    long objects, bytes, held_objects, held_bytes, bytes_at_peak;
};

struct block {
    void *address;
    long size;
    struct site *site;
};

enum { MOST_SITES = 32 };

static struct site sites[MOST_SITES];
static long held_bytes, peak_bytes;

/* Callers take turns, so there is no lock. */
static __attribute__((noinline)) struct block note(const char *name, void *address, long size)
{
    struct site *site = sites;
    while (site->name && site->name != name)
        site++;
    if (!address)
        abort();
    site->name = name;
    site->objects++;
    site->bytes += size;
    site->held_objects++;
    site->held_bytes += size;
    held_bytes += size;
    if (held_bytes > peak_bytes) {
        peak_bytes = held_bytes;
        for (struct site *each = sites; each->name; each++)
            each->bytes_at_peak = each->held_bytes;
    }
    return (struct block){address, size, site};
}

#define TAKE(size) note(__func__, malloc(size), size)

static inline void note_free(struct block block)
{
    block.site->held_objects--;
    block.site->held_bytes -= block.size;
    held_bytes -= block.size;
}

static inline void give(struct block block)
{
    note_free(block);
    free(block.address);
}

static inline void print_sites(void)
{
    for (const struct site *site = sites; site->name; site++)
        printf("site %s %ld %ld %ld %ld %ld\n", site->name, site->objects, site->bytes,
               site->held_objects, site->held_bytes, site->bytes_at_peak);
    fflush(stdout);
}
