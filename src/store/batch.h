/* The files of one flush, encoded, on their way to the writer. */
#pragma once

#include "store/database.h"

struct batch_file {
    char *name;
    uint8_t *bytes;
    size_t size;
};

struct batch {
    struct epoch epoch;
    VECTOR(struct batch_file) files;
    struct batch_file header; /* written once all the files are */
    bool closes_epoch;        /* so it gets its summary */
    int64_t time_ns, duration_ns;
    /* Called on the writer's thread once this batch and all before it are on the disk, or have
     * failed (`error` stays the writer's). May be NULL. */
    void (*done)(void *context, const struct error *error);
    void *context;
};
