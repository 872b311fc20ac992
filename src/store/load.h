/* Reads a database, or a selection of it, as one profile. Any number of readers may do so while
 * dcpid writes. profile/epoch_keys.h names what the profile holds. */
#pragma once

#include "profile/profile.h"
#include "store/run_log.h"
#include "store/selection.h"

/* The profile's duration is the sum of the epochs'. A damaged file is skipped, named in a warning
 * and counted in PROPERTY_DAMAGED: report the rest, then exit with a failing status. Selecting no
 * epoch is an error; selecting no sample is not. The caller destroys `*out`. */
MUST_USE struct error *store_load(const char *database, const struct store_selection *selection,
                                  struct profile **out);
/* The whole of one run of dcpid on this host, from memory as far as the log holds it. */
NEVER_NULL struct profile *store_load_run(const char *database, const struct run_log *log);
/* Takes any profile that was read from `path`. One that lies in a database gets the length and
 * losses that its epoch has by now, since a flush rewrites only the files with new samples. */
void store_update_file(const char *path, struct profile *file);
/* As `store_load`, for saved profiles of any tool, in full detail. A file that belongs to no epoch
 * counts as one of its own. */
MUST_USE struct error *store_load_files(const char *const *paths, size_t count,
                                        const struct store_selection *selection,
                                        struct profile **out);
