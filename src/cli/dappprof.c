#include "cli/probing.h"
#include "collect/calls/functions.h"
#include "profile/call_keys.h"

struct settings {
    bool all, counts, elapsed, cpu, totals, all_objects, self, explains;
    struct text_list libraries, only, skip;
    struct timing_settings timing;
    struct probing_settings probing;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {NULL, 'a', OPTION_FLAG, FIELD(all), NULL, "everything: the same as -UceoT"},
    {NULL, 'c', OPTION_FLAG, FIELD(counts), NULL, "count the calls"},
    {NULL, 'e', OPTION_FLAG, FIELD(elapsed), NULL, "elapsed time, in ns (the default)"},
    {NULL, 'o', OPTION_FLAG, FIELD(cpu), NULL, "on-CPU time, in ns"},
    {NULL, 'T', OPTION_FLAG, FIELD(totals), NULL, "add a total to each table"},
    {NULL, 'u', OPTION_TEXT_LIST, FIELD(libraries), "LIB",
     "probe this library instead of the executable"},
    {NULL, 'U', OPTION_FLAG, FIELD(all_objects), NULL, "probe the executable and all libraries"},
    {"only", 0, OPTION_TEXT_LIST, FIELD(only), "GLOB", "probe only the functions that match"},
    {"skip", 0, OPTION_TEXT_LIST, FIELD(skip), "GLOB", "leave out the functions that match"},
    {"self", 0, OPTION_FLAG, FIELD(self), NULL, "times without the probed callees"},
    {"why", 0, OPTION_FLAG, FIELD(explains), NULL,
     "list the functions that are not fully probed, and why"},
    TIMING_OPTIONS(FIELD(timing)),
    PROBING_OPTIONS(FIELD(probing)),
    {0},
};

static struct name_list names_of(const struct text_list *list)
{
    return (struct name_list){list->items, list->count};
}

static struct error *collect(const void *data, struct probe_options probes, struct profile *profile)
{
    const struct settings *const settings = data;
    const bool shows_elapsed = settings->elapsed || (!settings->counts && !settings->cpu);
    const bool has_elapsed = shows_elapsed || timing_has_latency(&settings->timing);
    timing_apply(&settings->timing,
                 settings->counts || settings->elapsed || settings->cpu || settings->self, &probes,
                 profile);
    probes.measures_time = has_elapsed || settings->cpu;
    probes.measures_cpu = settings->cpu;
    probing_show(profile, PROPERTY_SHOW_COUNTS, settings->counts);
    probing_show(profile, PROPERTY_SHOW_ELAPSED, shows_elapsed);
    probing_show(profile, PROPERTY_SHOW_CPU, settings->cpu);
    probing_show(profile, PROPERTY_SHOW_TOTALS, settings->totals);
    probing_show(profile, PROPERTY_SHOW_MODULES, settings->all_objects);
    probing_show(profile, PROPERTY_SHOW_SELF, settings->self);
    const struct function_request request = {probes,
                                             has_elapsed,
                                             settings->all_objects,
                                             names_of(&settings->libraries),
                                             names_of(&settings->only),
                                             names_of(&settings->skip),
                                             settings->explains};
    return collect_functions(&request, profile);
}

static struct error *run(void *data, const struct arguments *arguments, int *status)
{
    static const struct probing_tool tool = {TOOL_DAPPPROF, "/dev/stderr", collect};
    struct settings *const settings = data;
    if (settings->all)
        settings->all_objects = settings->counts = settings->elapsed = settings->cpu =
            settings->totals = true;
    if (settings->timing.light && settings->counts && !settings->elapsed && !settings->cpu &&
        !timing_has_latency(&settings->timing))
        return error_remedy(error_usage("--light times fewer calls, and -c alone times none"),
                            "Add -e, or leave --light out.");
    return probing_run(&tool, settings, &settings->probing, arguments->command, status);
}

const struct command dappprof_command = {
    .name = TOOL_DAPPPROF,
    .is_tool = true,
    .summary = "Count and time every call of every function",
    .usage = "dappprof [-aceoTU] [-u LIB] [OPTION...] COMMAND [ARG...]\n"
             "dappprof [-aceoTU] [-u LIB] [OPTION...] -p PID",
    .description =
        "Patches probes into the program as it is, without a rebuild, and takes them out\n"
        "again. Counts are exact. Times include callees, count a recursion once, and have\n"
        "the probes' own cost taken off. The report goes to standard error.",
    .examples = "# The time of each function of a program\n"
                "dappprof ./server --once\n"
                "# How often a running process calls into libc, for five seconds\n"
                "dappprof -c -u libc --duration 5 -p 1871\n"
                "# Percentiles and the slowest calls in a server and its workers\n"
                "dappprof --latency --slowest 3 --duration 10 -p 1871\n"
                "# Everything, with a call graph for pprof\n"
                "dappprof -a --save calls.pb.gz df -h",
    .options = options,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct settings),
    .run = run,
};
