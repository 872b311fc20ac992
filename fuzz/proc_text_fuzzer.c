/* The files of /proc: a target chooses the names and paths in them. */
#include "fuzz.h"
#include "target/proc.h"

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
    struct proc_mapping mapping;
    for (char *rest = text; proc_next_mapping(&rest, &mapping);) {
        REQUIRE(mapping.start <= mapping.end);
        fuzz_touch(mapping.path);
    }
    return 0;
}
