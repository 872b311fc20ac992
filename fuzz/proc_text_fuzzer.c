/* The files of /proc: a target chooses the names and paths in them. */
#include "fuzz.h"
#include "target/file_locks.h"
#include "target/proc.h"
#include "target/sockets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    struct proc_status status;
    if (proc_parse_status(text, &status))
        REQUIRE(memchr(status.name, '\0', sizeof status.name));
    proc_parse_syscall(text, &(struct proc_syscall){0});
    proc_parse_switch_time(text);
    proc_parse_stat(text, &(struct proc_stat){0});
    proc_parse_schedule(text, &(struct proc_schedule){0});
    file_locks_parse_conflict(text, &(struct file_lock){.is_exclusive = true, .last = UINT64_MAX});
    for (int is_unix = 0; is_unix <= 1; is_unix++) {
        CLEANUP(socket_tables_deinit) struct socket_tables tables = {0};
        AUTO_FREE char *copy = string_copy(text);
        socket_tables_parse(&tables, copy, is_unix);
        map_for_each (entry, &tables.addresses)
            fuzz_touch(entry->pointer);
    }
    struct proc_mapping mapping;
    for (char *rest = text; proc_next_mapping(&rest, &mapping);) {
        REQUIRE(mapping.start <= mapping.end);
        fuzz_touch(mapping.path);
    }
    return 0;
}
