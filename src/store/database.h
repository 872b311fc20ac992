/* The layout of a database, which docs/database.md describes:
 *
 *     DATABASE/EPOCH/HOST/IMAGE[@LABEL]-KEY.pb.gz    an image's counts since the epoch began
 *     DATABASE/EPOCH/HOST/epoch.header               its length and losses, as of the last flush
 *     DATABASE/EPOCH/HOST/.summary                   a cache of the counts, by procedure
 *     DATABASE/.lock, DATABASE/.control              the writer's lock and its socket
 *
 * A file is only ever replaced whole, by a newer state of the same counts, and no daemon adds to
 * another's epoch. So however a daemon ends, nothing on the disk is lost or counted twice. */
#pragma once

#include "profile/profile.h"

#include <sys/types.h>

#define DATABASE_LOCK ".lock"
#define DATABASE_HEADER "epoch.header"
#define DATABASE_SUMMARY ".summary"
#define DATABASE_PROFILE_SUFFIX ".pb.gz"

/* A file states the version that brought its kind, so that an older reader takes what it can. */
enum { DATABASE_PROFILE_VERSION = 1, DATABASE_VERSION = 2, EPOCH_NAME_SIZE = 24 };

struct epoch {
    char name[EPOCH_NAME_SIZE]; /* YYYYMMDDhhmm in UTC, then -SERIAL unless that is 0 */
    int64_t start;              /* seconds since 1970, to the minute */
    unsigned serial;
};

struct epoch_list {
    struct epoch *items;
    size_t count, capacity;
};

bool epoch_parse(const char *name, struct epoch *out);
int epoch_compare(const struct epoch *a, const struct epoch *b);
/* The epoch that starts at `now`, after any in the database and after `previous` (or NULL). */
struct epoch epoch_next(const char *database, const struct epoch *previous, int64_t now);
/* Oldest first. */
MUST_USE struct error *database_list_epochs(const char *database, struct epoch_list *out);

struct directory_entry {
    char *name;
    uint64_t size, disk_size;
    int64_t modified_ns;
};

struct directory_listing {
    struct directory_entry *items; /* sorted by name */
    size_t count, capacity;
};

/* The entries of one `type`, S_IFDIR or S_IFREG; links are neither. False sets errno. */
bool directory_list(int directory, mode_t type, struct directory_listing *out);
void directory_listing_deinit(struct directory_listing *listing);
#define AUTO_LISTING CLEANUP(directory_listing_deinit)

/* Does not follow a link. Failure is -1, with errno set. */
int directory_open(int parent, const char *name);
/* Also makes it if it is missing, for the readers of files of `file_mode`. */
int directory_make(int parent, const char *name, mode_t file_mode);
/* Replaces a file atomically; the caller syncs the directory. False sets errno. */
bool directory_write(int directory, const char *name, mode_t mode, const void *bytes, size_t size);
/* Removes what a writer that was killed left of its unfinished files. */
void database_sweep(const char *database, const char *host);

/* Stable between versions, unlike base/hash.h. Start with 0. */
uint64_t database_hash(uint64_t hash, const void *bytes, size_t size);
/* The caller frees these two. */
char *database_host_name(void);
char *database_file_name(const struct profile_mapping *image, const char *label);
/* Whether dcpid made this name: those of profiles end in a checksum. */
bool database_owns_file(const char *name);
/* The same for an absolute path, which must also lie in an epoch. */
bool database_owns_path(const char *path);
