/* Finds the files that a recording's processes had mapped. The one that has a path now may be of
 * another build, whose names would be wrong, so a file counts only if it is shown to be the same.
 */
#pragma once

#include "profile/import/perf_fields.h"
#include "target/file_cache.h"

/* When the recording's file was made and last written, in ns since 1970; 0 if unknown. */
struct recording_times {
    double created_ns, written_ns;
};

/* Set the first two fields. */
struct recorded_files {
    struct perf_header *header;
    struct recording_times times;
    struct map by_identity; /* an interned description -> struct mapped_file */
    struct string_pool strings;
};

/* NULL for code without a file. A file that was not found has no image, and says why. */
struct mapped_file *recorded_files_open(struct recorded_files *files,
                                        const struct recorded_mapping *mapping);
/* `cache` has the hook that frees the files' `data`. */
void recorded_files_deinit(struct recorded_files *files, const struct file_cache *cache);

/* Where perf keeps its copy of the file with that build id: `name` is "elf", "vdso" or "kallsyms".
 * The caller frees it. NULL if there can be none. */
char *recorded_files_cached_path(const char *build_id, const char *name);
/* Older versions of perf pad a short id with zeroes. */
bool recorded_files_is_same_build(const char *recorded, const char *found);
/* Whether the recording names this machine and its running kernel. */
bool recorded_files_are_local(const struct perf_header *header);
