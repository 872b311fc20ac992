/* Tries each thing that the tools need, and never goes by a version number. */
#include "arch/arch.h"
#include "base/file.h"
#include "base/notice.h"
#include "base/text.h"
#include "cli/command.h"
#include "events/threads/perf_set.h"
#include "target/descriptor.h"
#include "target/proc.h"
#include "target/ptrace/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/utsname.h>

enum ability {
    CAN_TRACE_CHILD,
    CAN_TRACE_STRANGER,
    CAN_USE_PERF,
    CAN_MAP_RINGS,
    CAN_SAMPLE_KERNEL,
    CAN_NAME_KERNEL,
    CAN_SAMPLE_MACHINE,
    CAN_COUNT_CYCLES,
    CAN_FIX_ADDRESSES,
    CAN_SEE_WAITS,
    CAN_TIME_THREADS,
    CAN_SEE_SOCKETS,
    ABILITY_COUNT,
};

/* The event is never enabled, so nothing is sampled. `level` is the paranoia that allows it. */
static struct error *try_event(struct perf_event_attr attributes, pid_t pid, int cpu, int level)
{
    attributes.disabled = 1;
    AUTO_CLOSE int fd = perf_event_open(&attributes, pid, cpu, 0);
    if (fd >= 0)
        return NULL;
    struct error *const error = perf_explain_refusal(errno);
    if (error->errnum == EACCES && proc_setting(PERF_PARANOID_PATH, level) > level)
        return error_remedy(error, "Use sudo, or run: sudo sysctl kernel.perf_event_paranoid=%d",
                            level);
    return error;
}

static struct error *try_perf(void)
{
    return try_event((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1}, 0,
                     -1, 2);
}

static struct error *try_kernel(void)
{
    return try_event((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE}, 0, -1, 1);
}

static struct error *try_machine(void)
{
    AUTO_FREE int *cpus = NULL;
    const int cpu = perf_online_cpus(&cpus) ? cpus[0] : 0;
    return try_event((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE}, -1, cpu, 0);
}

static struct error *try_cycles(void)
{
    struct error *const error = try_event(
        (struct perf_event_attr){.type = PERF_TYPE_HARDWARE, .exclude_kernel = 1}, 0, -1, 2);
    return error && !error->remedy
               ? error_remedy(error, "Most VMs have none; the timer stands in for cycles.")
               : error;
}

static struct error *try_rings(void)
{
    TRY(try_perf());
    const struct source_options options = {.interval_ns = 1,
                                           .stack_bytes = SOURCE_MOST_STACK_BYTES};
    CLEANUP(perf_set_deinit) struct perf_set set;
    TRY(perf_set_init(&set, &options, false));
    const uint32_t copied = set.attributes[STREAM_SAMPLES].sample_stack_user;
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    if (copied == SOURCE_MOST_STACK_BYTES || geteuid() == 0 || locked.rlim_cur == RLIM_INFINITY)
        return NULL;
    return error_remedy(
        error_new("the locked-memory limit leaves room for %u KiB of stack a sample",
                  copied / 1024),
        "Run: sudo sysctl kernel.perf_event_mlock_kb=4096");
}

static struct error *try_kernel_names(void)
{
    AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot read /proc/kallsyms");
    /* Per-CPU symbols come first, and some of those really are at 0. */
    char text[4096] = {0};
    if (read(fd, text, sizeof text - 1) > 0)
        for (const char *line = text; line; line = strchr(line + 1, '\n'))
            if (strtoull(line, NULL, 16))
                return NULL;
    return error_remedy(error_new("/proc/kallsyms hides its addresses"),
                        "Run: sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
}

static struct error *try_own_file(const char *name, const char *consequence)
{
    AUTO_CLOSE int fd = proc_open_thread(getpid(), name);
    return fd >= 0 ? NULL : error_new("there is no /proc/TID/%s, so %s", name, consequence);
}

static struct error *try_waits(void)
{
    return try_own_file("syscall", "waiting threads need stops");
}

static struct error *try_thread_times(void)
{
    return try_own_file("schedstat", "times are coarse without perf");
}

static struct error *try_sockets(void)
{
    AUTO_CLOSE int own = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int type = 0;
    if (descriptor_socket_option(getpid(), own, SO_TYPE, &type, sizeof type))
        return NULL;
    return error_remedy(
        error_new("pidfd_getfd is denied or missing, so a stop may prolong a "
                  "socket's time-out in a process with a seccomp filter of its own"),
        "In a container, add --cap-add SYS_PTRACE; or sample with --no-stop.");
}

static const struct {
    const char *what;
    struct error *(*trial)(void);
} checks[ABILITY_COUNT] = {
    [CAN_TRACE_CHILD] = {"ptrace a launched command", trial_trace_child},
    [CAN_TRACE_STRANGER] = {"ptrace a running process of yours", trial_trace_stranger},
    [CAN_USE_PERF] = {"perf samples of your processes", try_perf},
    [CAN_MAP_RINGS] = {"perf rings of full size", try_rings},
    [CAN_SAMPLE_KERNEL] = {"perf samples in the kernel", try_kernel},
    [CAN_NAME_KERNEL] = {"kernel function names", try_kernel_names},
    [CAN_SAMPLE_MACHINE] = {"perf samples of the whole machine", try_machine},
    [CAN_COUNT_CYCLES] = {"hardware counters", try_cycles},
    [CAN_FIX_ADDRESSES] = {"launch without address randomisation", trial_fixed_addresses},
    [CAN_SEE_WAITS] = {"see a waiting thread without a stop", try_waits},
    [CAN_TIME_THREADS] = {"exact times of each thread", try_thread_times},
    [CAN_SEE_SOCKETS] = {"read the options of a target's sockets", try_sockets},
};

static void write_line(const char *verdict, const char *what, const char *detail)
{
    const char *const colour = text_equal(verdict, "yes")  ? "32"
                               : text_equal(verdict, "no") ? "31"
                                                           : "33";
    if (notice_colour_allowed(stdout))
        printf("  \033[%sm%-6s\033[0m %s", colour, verdict, what);
    else
        printf("  %-6s %s", verdict, what);
    printf("%s%s\n", detail ? ": " : "", detail ?: "");
}

/* A cause that several abilities share gets its remedy once. */
static void write_abilities(bool can[ABILITY_COUNT])
{
    AUTO_FREE char *last_remedy = string_copy("");
    for (size_t i = 0; i < ABILITY_COUNT; i++) {
        struct error *const error = checks[i].trial();
        can[i] = !error;
        write_line(error ? "no" : "yes", checks[i].what, error ? error->message : NULL);
        if (error && error->remedy && !text_equal(error->remedy, last_remedy)) {
            printf("         %s\n", error->remedy);
            free(last_remedy);
            last_remedy = TAKE(error->remedy);
        }
        error_destroy(error);
    }
}

static void write_cpus(void)
{
    AUTO_FREE int *cpus = NULL;
    AUTO_FREE struct cpu_list listed = {0};
    const size_t count = perf_online_cpus(&cpus);
    cpus_listed_online(&listed);
    AUTO_FREE char *found =
        listed.count == count
            ? string_format("%zu", count)
            : string_format("%zu, found by trying; the online list has %zu", count, listed.count);
    write_line("yes", "perf on every CPU", found);

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    /* A sampler raises its limit to the hard one, and gives perf three fifths. */
    const size_t most = perf_set_most_threads(count, MIN(files.rlim_max, INT32_MAX) / 5 * 3);
    AUTO_FREE char *threads = string_format(
        "up to %zu threads in sample%s%s", most, ARCH_HAS_PROBES ? " and dprof" : "",
        most < perf_set_most_threads(count, SIZE_MAX) ? "; more with a higher 'ulimit -Hn'" : "");
    write_line("yes", "attach with perf", threads);
}

static void write_kinds_of_core(void)
{
    CLEANUP(core_kinds_deinit) struct core_kinds kinds;
    core_kinds_read(&kinds);
    vector_for_each (kind, &kinds) {
        struct error *const error =
            try_event((struct perf_event_attr){.type = PERF_TYPE_HARDWARE, .exclude_kernel = 1}, 0,
                      kind->cpus.items[0], 2);
        AUTO_FREE char *name = text_escaped(kind->name, NULL);
        AUTO_FREE char *what = string_format("counters of %s (%zu CPU%s)", name, kind->cpus.count,
                                             text_plural(kind->cpus.count));
        write_line(error ? "no" : "yes", what, error ? error->message : NULL);
        error_destroy(error);
    }
    if (kinds.count)
        puts("         A raw event's code may mean something else on each kind of core.");
}

static void write_sampler(const char *what, const bool can[ABILITY_COUNT], enum ability tracing)
{
    if (!can[tracing] && can[CAN_USE_PERF]) {
        write_line("partly", what,
                   "with perf; stacks that only ptrace can give are marked as missing");
    } else if (!can[tracing]) {
        write_line("no", what, "it needs perf or ptrace");
    } else {
        const bool is_coarse = !can[CAN_USE_PERF] && !can[CAN_TIME_THREADS];
        AUTO_FREE char *how =
            string_format("with %s%s%s%s", can[CAN_USE_PERF] ? "perf" : "ptrace",
                          can[CAN_SAMPLE_KERNEL] ? "" : ", without kernel frames",
                          can[CAN_SEE_WAITS] ? "" : "; waiting threads need stops",
                          is_coarse ? "; times are coarse" : "");
        write_line(can[CAN_SEE_WAITS] && !is_coarse ? "yes" : "partly", what, how);
    }
}

static void write_if(const char *what, bool works, const char *otherwise)
{
    write_line(works ? "yes" : "no", what, works ? NULL : otherwise);
}

static void write_all_tools(const bool can[ABILITY_COUNT])
{
    write_sampler("sample, dprof and dcpid on a command", can, CAN_TRACE_CHILD);
    write_sampler("sample, dprof and dcpid on a running process", can, CAN_TRACE_STRANGER);
    write_if("dappprof and perfcnt on a command", can[CAN_TRACE_CHILD], "they need ptrace");
    write_if("dappprof and perfcnt on a running process", can[CAN_TRACE_STRANGER],
             "they need ptrace");
    write_if("dapptrace on a command", can[CAN_TRACE_CHILD], "it needs ptrace");
    write_if("dapptrace on a running process", can[CAN_TRACE_STRANGER], "it needs ptrace");
    write_if("heap and dprof --heap on a command", can[CAN_TRACE_CHILD], "they need ptrace");
    write_if("heap and dprof --heap on a running process", can[CAN_TRACE_STRANGER],
             "they need ptrace");
}

static void write_sampling_tools(const bool can[ABILITY_COUNT])
{
    write_sampler("sample and dcpid on a command", can, CAN_TRACE_CHILD);
    write_sampler("sample and dcpid on a running process", can, CAN_TRACE_STRANGER);
    write_line("no", "dappprof, dapptrace, perfcnt, heap and dprof",
               "they are not in the build for " ARCH_NAME_IN_TEXT);
}

static struct error *run(void *settings, const struct arguments *arguments, int *status)
{
    (void)settings;
    if (arguments->operands.count || arguments->command)
        return error_usage("doctor takes no arguments");
    TRY(proc_check_mounted());
    struct utsname system = {0};
    uname(&system);
    const struct passwd *const user = getpwuid(geteuid());
    AUTO_FREE char *name =
        user ? text_escaped(user->pw_name, NULL) : string_format("%u", geteuid());
    printf("What user %s may do on %s %s:\n", name, system.sysname, system.release);
    bool can[ABILITY_COUNT];
    write_abilities(can);
    if (can[CAN_USE_PERF]) {
        write_cpus();
        write_kinds_of_core();
    }

    puts("\nWhat works:");
    if (ARCH_HAS_PROBES)
        write_all_tools(can);
    else
        write_sampling_tools(can);
    write_if("dcpid on the whole machine or a cgroup", can[CAN_SAMPLE_MACHINE],
             "it needs perf samples of the whole machine");
    write_if(ARCH_HAS_PROBES ? "hardware events in dprof and dcpid" : "hardware events in dcpid",
             can[CAN_COUNT_CYCLES], "they need hardware counters");
    *status = can[CAN_TRACE_CHILD] || can[CAN_USE_PERF] ? 0 : ERROR_FAILURE;
    return NULL;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Show what works here for this user, and how to get the rest",
    .usage = "doctor",
    .description = "Exits 1 if no tool can work at all.",
    .examples = "profkit doctor",
    .run = run,
};
