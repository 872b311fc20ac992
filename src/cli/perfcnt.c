#include "arch/arch.h"
#include "base/text.h"
#include "cli/probing.h"
#include "collect/calls/bindings.h"
#include "image/dynamic.h"
#include "profile/call_keys.h"

#include <errno.h>

#define FROM_VARIABLE "PERFCNT_BINDFROM"
#define TO_VARIABLE "PERFCNT_BINDTO"

struct settings {
    const char *from, *to, *audit_library;
    bool cpu, by_caller;
    struct timing_settings timing;
    struct probing_settings probing;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {NULL, 'f', OPTION_TEXT, FIELD(from), "FROMLIST",
     "only calls from these objects, colon-separated"},
    {NULL, 't', OPTION_TEXT, FIELD(to), "TOLIST", "only calls to these objects"},
    {NULL, 'l', OPTION_TEXT, FIELD(audit_library), "AUDITLIB",
     "use this link-audit library instead of the probes"},
    {"cpu", 0, OPTION_FLAG, FIELD(cpu), NULL, "on-CPU time instead of elapsed"},
    {"by-caller", 0, OPTION_FLAG, FIELD(by_caller), NULL,
     "a row for each calling and called object"},
    TIMING_OPTIONS(FIELD(timing)),
    PROBING_OPTIONS(FIELD(probing)),
    {0},
};

static struct error *collect(const void *data, struct probe_options probes, struct profile *profile)
{
    const struct settings *const settings = data;
    timing_apply(&settings->timing, settings->cpu, &probes, profile);
    probes.measures_time = true;
    probes.measures_cpu = settings->cpu;
    probing_show(profile, PROPERTY_SHOW_CPU, settings->cpu);
    probing_show(profile, PROPERTY_BY_CALLER, settings->by_caller);
    TRY(collect_bindings(&(struct binding_request){probes, settings->from, settings->to}, profile));
    if (settings->cpu)
        profile_find_value_type(profile, VALUE_CPU, &profile->default_value);
    return NULL;
}

/* The loader would only say that it ignores a bad one, and run the command anyway. */
static struct error *check_audit_library(const char *path)
{
    struct image *image = NULL;
    TRY(image_open(path, &image));
    struct export_list exports = {0};
    const bool is_library = image_info(image)->is_native && !image_info(image)->is_executable;
    if (is_library)
        image_exports(image, &exports);
    bool has_version = false;
    vector_for_each (export, &exports)
        has_version |= text_equal(export->name, "la_version");
    vector_deinit(&exports);
    image_release(image);
    if (strchr(path, ':'))
        return error_new("LD_AUDIT cannot hold a path with a colon");
    if (!has_version)
        return error_remedy(error_new(is_library ? "it does not define la_version"
                                                 : "it is not an " ARCH_NAME_IN_TEXT
                                                   " shared library"),
                            "'man rtld-audit' tells how to write one.");
    return NULL;
}

static struct error *check_audit_usage(const struct settings *settings, char *const *command)
{
    const struct probing_settings *const probing = &settings->probing;
    const char *const other = probing->target.pid           ? "-p"
                              : probing->target.delay_ns    ? "--delay"
                              : probing->target.no_children ? "--no-children"
                              : probing->outputs.save       ? "--save"
                              : probing->outputs.html       ? "--html"
                              : probing->out                ? "--out"
                              : probing->duration_ns        ? "--duration"
                              : settings->cpu               ? "--cpu"
                              : settings->by_caller         ? "--by-caller"
                              : settings->timing.latency    ? "--latency"
                              : settings->timing.slowest    ? "--slowest"
                              : settings->timing.light      ? "--light"
                                                            : NULL;
    if (other)
        return error_usage("%s does not go with -l, whose library does the measuring and reporting",
                           other);
    return command ? NULL : error_usage("name a command to run");
}

static struct error *run_audited(const struct settings *settings, char *const *command, int *status)
{
    TRY(check_audit_usage(settings, command));
    AUTO_FREE char *path = realpath(settings->audit_library, NULL);
    TRY(error_wrap(path ? check_audit_library(path) : error_errno(errno, "cannot open it"),
                   "cannot use %s as an audit library", settings->audit_library));
    const char *const others = getenv("LD_AUDIT") ?: "";
    AUTO_FREE char *audit = string_format("LD_AUDIT=%s%s%s", path, *others ? ":" : "", others);
    AUTO_FREE char *from = string_format(FROM_VARIABLE "=%s", settings->from);
    AUTO_FREE char *to = string_format(TO_VARIABLE "=%s", settings->to);
    CLEANUP(launch_deinit) struct launch launch = {0};
    TRY(launch_prepare(&(struct launch_options){command, (char *[]){audit, from, to, NULL}},
                       &launch));
    launch_release(&launch);
    TRY(launch_confirm(&launch));
    *status = launch_wait(&launch);
    return NULL;
}

static struct error *run(void *data, const struct arguments *arguments, int *status)
{
    static const struct probing_tool tool = {TOOL_PERFCNT, "-", collect};
    struct settings *const settings = data;
    settings->from = settings->from ?: getenv(FROM_VARIABLE) ?: "";
    settings->to = settings->to ?: getenv(TO_VARIABLE) ?: "";
    if (settings->audit_library)
        return run_audited(settings, arguments->command, status);
    return probing_run(&tool, settings, &settings->probing, arguments->command, status);
}

const struct command perfcnt_command = {
    .name = TOOL_PERFCNT,
    .is_tool = true,
    .summary = "Count and time the calls between shared objects",
    .usage = "perfcnt [-f FROMLIST] [-t TOLIST] [OPTION...] COMMAND [ARG...]\n"
             "perfcnt [-f FROMLIST] [-t TOLIST] [OPTION...] -p PID",
    .description = "Probes every call that goes through a dynamic binding, however it was linked.\n"
                   "A call's time runs until it comes back, less the traced calls inside it.\n"
                   "The lists take names such as libc, base names and paths. Their defaults are\n"
                   "$" FROM_VARIABLE " and $" TO_VARIABLE ".",
    .examples = "# What a program asks of one library\n"
                "perfcnt -t libelf.so.1 eu-nm -D /lib/x86_64-linux-gnu/libc.so.6\n"
                "# Who calls into libc in a running process\n"
                "perfcnt -t libc --by-caller --duration 5 -p 1871",
    .options = options,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct settings),
    .run = run,
};
