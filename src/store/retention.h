/* Removes one host's old epochs. Only files that dcpid named go, and the directories that this
 * empties. */
#pragma once

#include "store/database.h"

struct retention {
    int64_t max_age;   /* seconds; never costs the open epoch, or the last two with samples */
    uint64_t max_size; /* bytes on the disk, or 0; never costs the open epoch */
    const char *host;
    bool has_applied, has_told_of_others;
    struct map sizes; /* of closed epochs, so that each is measured once */
};

/* Returns the number of epochs removed. */
size_t retention_apply(struct retention *retention, const char *database,
                       const struct epoch *open_epoch, int64_t now);
void retention_deinit(struct retention *retention);
