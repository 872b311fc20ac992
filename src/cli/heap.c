#include "collect/heap/heap.h"

#include "base/number.h"
#include "cli/probing.h"
#include "cli/runtime_option.h"
#include "profile/heap_keys.h"

enum { USUAL_EVERY = 512 * 1024 };

struct settings {
    uint64_t every;
    struct runtime_options runtimes;
    struct probing_settings probing;
};

static struct error *parse_every(const struct option *option, const char *value, void *data)
{
    (void)option;
    uint64_t *const every = &((struct settings *)data)->every;
    return number_parse_size(value, every) && *every <= HEAP_LARGEST_EVERY
               ? NULL
               : error_usage("--every takes a size from 1 to 1T, such as 4096 or 64K, not '%s'",
                             value);
}

static const struct option options[] = {
    {"every", 0, OPTION_CUSTOM, 0, "BYTES",
     "sample once in about this many bytes (default 512K); 1 is exact", .parse = parse_every},
    RUNTIME_OPTIONS(offsetof(struct settings, runtimes)),
    PROBING_OPTIONS(offsetof(struct settings, probing)),
    {0},
};

static struct error *collect(const void *data, struct probe_options probes, struct profile *profile)
{
    const struct settings *const settings = data;
    const struct heap_request request = {{probes, settings->every ?: USUAL_EVERY},
                                         settings->runtimes,
                                         settings->probing.target.no_arguments};
    return collect_heap(&request, profile);
}

static struct error *run(void *data, const struct arguments *arguments, int *status)
{
    static const struct probing_tool tool = {TOOL_HEAP, "-", collect};
    const struct settings *const settings = data;
    return probing_run(&tool, settings, &settings->probing, arguments->command, status);
}

const struct command heap_command = {
    .name = TOOL_HEAP,
    .summary = "Show which code allocates, holds and leaks memory",
    .usage = "heap [--every BYTES] [OPTION...] [--] COMMAND [ARG...]\n"
             "heap [--every BYTES] [OPTION...] -p PID",
    .description =
        "Patches probes into the program's allocator, and samples its blocks with their stacks.\n"
        "The report has what was still allocated at the end, what was at the peak, and what was\n"
        "allocated in all. It needs no rebuild, no preloaded library and no restart.",
    .examples = "# Why does this server grow?\n"
                "profkit heap --duration 30 --html heap.html -p 1871\n"
                "# Every block of a test, exactly\n"
                "profkit heap --every 1 ./test_parser\n"
                "# What a change did to the heap\n"
                "profkit heap --save new.pb.gz ./indexer && profkit diff old.pb.gz new.pb.gz",
    .options = options,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct settings),
    .run = run,
};
