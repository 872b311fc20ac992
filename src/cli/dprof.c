#include "arch/arch.h"
#include "base/clock.h"
#include "base/notice.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/dprof_trigger.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/probing.h"
#include "cli/source_option.h"
#include "cli/target_option.h"
#include "collect/dprof/data_addresses.h"
#include "collect/provenance.h"
#include "place/placement.h"
#include "profile/memory_view.h"
#include "report/books.h"
#include "target/find.h"
#include "target/signals.h"
#include "target/stand_in.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

enum {
    PAGE_BUCKET = 16384,
    LARGEST_BUCKET = 1 << 30,
    USUAL_THREADS_PER_MEMORY = 2,
    SHORTEST_INTERVAL_NS = 50 * NS_PER_US,
    FEW_SAMPLES = 20,
};

struct dprof_settings {
    struct trigger_settings trigger;
    struct address_bounds instructions, data;
    uint64_t bucket_size;
    const char *bucket_option;
    const char *out;
    uint64_t threads_per_memory;
    struct target_settings target;
    bool sigusr, verbose, heap, trusts_seccomp;
    struct source_options source;
    struct output_settings outputs;
};

static struct error *parse_interval(const struct option *option, const char *value, void *settings)
{
    (void)option;
    uint64_t *const interval = &((struct dprof_settings *)settings)->trigger.interval_ns;
    TRY(options_parse_time("-ms", value, NS_PER_MS, interval));
    return *interval < SHORTEST_INTERVAL_NS
               ? error_usage("-ms must be at least 0.05, not %s", value)
               : NULL;
}

/* The named sizes keep theirs in `least`. */
static struct error *parse_bucket(const struct option *option, const char *value, void *context)
{
    struct dprof_settings *const settings = context;
    uint64_t size = option->least;
    if (value &&
        (!number_parse(value, &size) || !size || size > LARGEST_BUCKET || (size & (size - 1))))
        return error_usage("--bucket takes a power of two from 1 to %d, not '%s'", LARGEST_BUCKET,
                           value);
    if (settings->bucket_size && settings->bucket_size != size)
        return error_usage("-%s and -%s cannot be combined: they ask for buckets of %" PRIu64
                           " and %" PRIu64 " bytes",
                           settings->bucket_option, option->name, settings->bucket_size, size);
    settings->bucket_size = size;
    settings->bucket_option = option->name;
    return NULL;
}

#define AT(field) offsetof(struct dprof_settings, field)
#define BUCKET(word, bytes, text) \
    { \
        .name = (word), .type = OPTION_CUSTOM, .help = (text), .least = (bytes), \
        .parse = parse_bucket \
    }

static const struct option OPTIONS[] = {
    {"itimer", 0, OPTION_FLAG, AT(trigger.itimer), NULL, "sample by CPU time, every 100 ms"},
    {"ms", 0, OPTION_CUSTOM, 0, "N", "sample every N ms of CPU time (with no trigger named, 1)",
     .parse = parse_interval},
    {"hwpc", 0, OPTION_FLAG, AT(trigger.hwpc), NULL, "sample when a counter overflows"},
    {"cntr", 0, OPTION_TEXT, AT(trigger.counter), "EVENT",
     "a perf event or an R10000 counter number (default cycles)"},
    {"ovfl", 0, OPTION_NUMBER, AT(trigger.overflow), "N", "events per sample (default 10000)", 1,
     INT64_MAX},
    {"pcmin", 0, OPTION_TEXT, AT(instructions.least.text), "A",
     "drop accesses by instructions below this address or symbol"},
    {"pcmax", 0, OPTION_TEXT, AT(instructions.most.text), "A",
     "drop those by instructions above it"},
    {"damin", 0, OPTION_TEXT, AT(data.least.text), "A",
     "drop accesses to data below this address or symbol"},
    {"damax", 0, OPTION_TEXT, AT(data.most.text), "A", "drop those to data above it"},
    BUCKET("page", PAGE_BUCKET, "buckets of 16 KiB (the default)"),
    BUCKET("line", 128, "buckets of 128 bytes"),
    BUCKET("hex", 64, "buckets of 64 bytes"),
    BUCKET("oct", 32, "buckets of 32 bytes"),
    BUCKET("quad", 16, "buckets of 16 bytes"),
    BUCKET("double", 8, "buckets of 8 bytes"),
    BUCKET("int", 4, "buckets of 4 bytes"),
    {"bucket", 0, OPTION_CUSTOM, 0, "BYTES", "buckets of any power of two", .parse = parse_bucket},
    {"heap", 0, OPTION_FLAG, AT(heap), NULL,
     "name heap addresses by the line that allocated their block"},
    {"trust-seccomp", 0, OPTION_FLAG, AT(trusts_seccomp), NULL,
     "with --heap, probe a process that has a seccomp filter of its own"},
    {"sigusr", 0, OPTION_FLAG, AT(sigusr), NULL,
     "start paused; each SIGUSR1 switches sampling on or off"},
    {"out", 0, OPTION_TEXT, AT(out), "FILE", "write the histogram here, not to standard output"},
    {"pout", 0, OPTION_TEXT, AT(outputs.placement), "FILE", "also write a placement for dplace"},
    {"threadspermem", 0, OPTION_NUMBER, AT(threads_per_memory), "N",
     "threads to a memory in the placement (default 2)", 1, INT32_MAX},
    {"threads_per_mem", 0, OPTION_NUMBER, AT(threads_per_memory), "N", NULL, 1, INT32_MAX},
    {"verbose", 0, OPTION_FLAG, AT(verbose), NULL, "tell the trigger, the threads and the losses"},
    TARGET_OPTIONS(AT(target)),
    {"duration", 0, OPTION_SECONDS, AT(source.duration_ns), "SECONDS",
     "stop sampling after this long"},
    SOURCE_OPTIONS(AT(source)),
    OUTPUT_OPTIONS(AT(outputs)),
    {0},
};

static struct error *check_settings(struct dprof_settings *settings,
                                    const struct arguments *arguments)
{
    if (settings->target.pid && arguments->command)
        return error_usage("-p and a command cannot be combined");
    if (!settings->target.pid && !arguments->command)
        return error_usage("give a command to run, or -p PID");
    if (settings->sigusr && settings->target.delay_ns)
        return error_usage("-sigusr and --delay cannot be combined: a SIGUSR1 during the delay "
                           "would kill the program");
    if (settings->sigusr && settings->source.no_stop)
        return error_usage("-sigusr and --no-stop cannot be combined: keeping a signal from a "
                           "thread stops it for a moment");
    if (settings->heap && settings->source.no_stop)
        return error_usage("--heap and --no-stop cannot be combined: putting in probes stops the "
                           "threads for a moment");
    if (settings->source.kind == SOURCE_PTRACE && settings->source.no_stop)
        return error_usage(
            "--source ptrace and --no-stop cannot be combined: only a stop gives the registers");
    if (settings->threads_per_memory && !settings->outputs.placement)
        notice("-threadspermem has no effect without -pout");
    settings->instructions.least.option = "-pcmin";
    settings->instructions.most.option = "-pcmax";
    settings->data.least.option = "-damin";
    settings->data.most.option = "-damax";
    TRY(address_bounds_parse(&settings->instructions));
    return address_bounds_parse(&settings->data);
}

static void tell_toggle(bool is_on)
{
    notice("sampling is %s", is_on ? "on" : "paused");
}

static void tell_results(const struct profile *profile, bool is_verbose)
{
    CLEANUP(memory_view_deinit) struct memory_view view;
    memory_view_init(&view, profile);
    if (view.samples < FEW_SAMPLES)
        notice("only %" PRId64 " sample%s: let the program run for longer, or sample more often",
               view.samples, text_plural((size_t)view.samples));
    CLEANUP(facts_deinit) struct facts warnings = {0};
    books_add_warnings(&warnings, profile);
    vector_for_each (warning, &warnings)
        notice("%s", warning->text);
    if (!is_verbose)
        return;
    notice("source: %s, with %" PRIu64 " stops", profile_property(profile, PROPERTY_SOURCE),
           profile_property_number(profile, PROPERTY_STOPS));
    if (profile_property(profile, PROPERTY_SOURCE_NOTE))
        notice("%s", profile_property(profile, PROPERTY_SOURCE_NOTE));
    notice("threads: %" PRIu64 ", of which %zu were sampled",
           profile_property_number(profile, PROPERTY_THREAD_COUNT), view.threads.count);
    vector_for_each (thread, &view.threads)
        notice("thread %" PRIu32 " (%s): %" PRId64 " samples", thread->number, thread->name,
               thread->samples);
    notice("lost: %" PRId64 " of %" PRId64 " samples", view.lost, view.samples);
    vector_for_each (outcome, &view.outcomes)
        if (outcome->is_lost)
            notice("%" PRId64 " %s", outcome->samples, outcome->found);
}

static struct error *write_placement(const struct profile *profile, uint64_t threads_per_memory,
                                     struct output_file *file)
{
    if (!file->stream)
        return NULL;
    CLEANUP(placement_deinit) struct placement placement;
    placement_plan(profile, threads_per_memory ?: USUAL_THREADS_PER_MEMORY, &placement);
    placement_write(&placement, file->stream);
    return output_file_commit(file);
}

/* A file that is not ELF is a script, or fails to start with a better message. */
static struct error *check_architecture(const char *program)
{
    struct image *image = NULL;
    error_destroy(image_open(program, &image));
    if (!image)
        return NULL;
    const bool is_native = image_info(image)->is_native;
    image_release(image);
    return is_native
               ? NULL
               : error_new("cannot decode %s: it is not an " ARCH_NAME_IN_TEXT " program", program);
}

/* Everything that is settled before the target is touched. */
struct run_plan {
    const struct dprof_settings *settings;
    struct trigger trigger;
    struct outputs outputs;
};

static struct error *profile_and_report(struct run_plan *plan, pid_t pid, struct launch *launch,
                                        const char *program)
{
    const struct dprof_settings *const settings = plan->settings;
    TRY(check_architecture(program));
    TRY(address_bounds_check(&settings->instructions, program));
    TRY(address_bounds_check(&settings->data, program));
    TRY(target_option_delay(&settings->target, pid, launch));
    if (settings->heap && !launch)
        stand_in_leave(pid);
    AUTO_PROFILE struct profile *profile = profile_create();
    target_option_record(&settings->target, profile);
    struct data_options options = {
        .source = settings->source,
        .bucket_size = settings->bucket_size ?: PAGE_BUCKET,
        .instructions = &settings->instructions,
        .data = &settings->data,
        .toggled = settings->verbose ? tell_toggle : NULL,
        .names_blocks = settings->heap,
        .trusts_seccomp = settings->trusts_seccomp,
        .on_attached = launch ? NULL : probing_announce,
    };
    options.source.no_children = settings->target.no_children;
    options.source.intercepted_signal = settings->sigusr ? SIGUSR1 : 0;
    trigger_apply(&plan->trigger, &options.source, profile);
    if (settings->verbose || (!launch && !settings->heap))
        notice("process %d is to be sampled %s%s", pid, profile_property(profile, PROPERTY_TRIGGER),
               launch || settings->source.duration_ns ? "" : "; Ctrl-C ends it");
    TRY(data_addresses_collect(&options, pid, launch, profile));
    provenance_record_ending(profile, launch);
    if (settings->heap && launch) /* first, as a pager may keep the report waiting */
        signals_release(SIGTSTP);
    if (stand_in_was_killed())
        return NULL;
    tell_results(profile, settings->verbose);

    struct error *const text_error = outputs_write(&plan->outputs, profile);
    struct error *const placement_error =
        write_placement(profile, settings->threads_per_memory, &plan->outputs.placement);
    if (text_error)
        notice_error(placement_error);
    return text_error ?: placement_error;
}

static struct error *attach(struct run_plan *plan)
{
    pid_t pid = 0;
    TRY(find_process_by_id((pid_t)plan->settings->target.pid, &pid));
    AUTO_FREE char *program = string_format("/proc/%d/exe", pid);
    return profile_and_report(plan, pid, NULL, program);
}

static struct error *launch_command(struct run_plan *plan, char *const *command, int *status)
{
    struct launch launch;
    TRY(launch_prepare(&(struct launch_options){.argv = command, .fixed_addresses = true},
                       &launch));
    struct error *error = profile_and_report(plan, launch.pid, &launch, launch.path);
    if (!error || error->errnum == EPIPE)
        *status = launch_wait(&launch);
    else
        error = target_option_outlast(error, &launch, status);
    launch_deinit(&launch);
    return error;
}

static struct error *prepare(struct dprof_settings *settings, const struct arguments *arguments,
                             struct run_plan *plan)
{
    TRY(check_settings(settings, arguments));
    TRY(trigger_choose(&settings->trigger, &plan->trigger));
    if (plan->trigger.event_name && settings->source.kind == SOURCE_PTRACE)
        return error_usage(
            "a counter and --source ptrace cannot be combined: only perf counts events");
    signals_hold();
    if (settings->sigusr)
        signals_hold_also(SIGUSR1);
    const struct files_in_use in_use = {arguments->command, (pid_t)settings->target.pid};
    return outputs_open(&settings->outputs, settings->out ?: "-", 0666, &in_use, &plan->outputs);
}

static struct error *run(void *context, const struct arguments *arguments, int *status)
{
    struct dprof_settings *const settings = context;
    struct run_plan plan = {.settings = settings};
    struct error *error = prepare(settings, arguments, &plan);
    if (!error)
        error = settings->target.pid ? attach(&plan)
                                     : launch_command(&plan, arguments->command, status);
    outputs_discard(&plan.outputs);
    address_bounds_deinit(&settings->instructions);
    address_bounds_deinit(&settings->data);
    return error;
}

const struct command dprof_command = {
    .name = "dprof",
    .is_tool = true,
    .summary = "Show which memory each thread spends its time on, and false sharing",
    .usage = "dprof [options] COMMAND [ARG...]\ndprof [options] -p PID",
    .description =
        "Finds the memory access behind each sample; no hardware counters are needed. Counts are\n"
        "shares of time, not numbers of accesses. A bound is a run-time address, a symbol of the\n"
        "program, or IMAGE:SYMBOL; both ends are inclusive.",
    .examples = "# the heaviest objects, their fields, and any false sharing\n"
                "dprof ./server | grep '^#'\n"
                "# the same, with heap blocks named by the line that allocated them\n"
                "dprof --heap ./server | grep '^#'\n"
                "# one array, by cache line\n"
                "dprof -hex -damin table -damax table -out histogram ./solver\n"
                "# who first touches each page\n"
                "dprof -cntr page-faults -ovfl 1 ./solver\n"
                "# run again with each thread next to its data\n"
                "dprof -pout plan -out histogram ./solver && dplace -place plan ./solver",
    .options = OPTIONS,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct dprof_settings),
    .run = run,
};
