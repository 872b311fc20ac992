/* The epochs of one run of dcpid. The newest are also held in memory, so that the run can be saved
 * whatever became of the database. */
#pragma once

#include "store/database.h"

struct logged_epoch {
    struct epoch epoch;
    uint8_t *bytes; /* its compressed profile; NULL if only the database has it */
    size_t size;
};

/* Set `most_bytes`, and leave the rest zero. */
struct run_log {
    size_t most_bytes; /* the last epoch is held whatever its size */
    VECTOR(struct logged_epoch) epochs;
    size_t first_held, held_bytes;
};

/* Keeps the first `columns` of the profile. */
void run_log_add(struct run_log *log, const struct epoch *epoch, const struct profile *profile,
                 size_t columns);
void run_log_deinit(struct run_log *log);
