#include "cli/source_option.h"

#include "base/text.h"

struct error *source_option_parse(const struct option *option, const char *value, void *settings)
{
    static const char *const names[] = {
        [SOURCE_AUTOMATIC] = "auto", [SOURCE_PERF] = "perf", [SOURCE_PTRACE] = "ptrace"};
    for (size_t kind = 0; kind < COUNT_OF(names); kind++) {
        if (text_equal(names[kind], value)) {
            *(enum source_kind *)((char *)settings + option->offset) = (enum source_kind)kind;
            return NULL;
        }
    }
    return error_usage("--source takes perf, ptrace or auto, not '%s'", value);
}
