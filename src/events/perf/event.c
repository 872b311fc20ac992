#include "events/perf/event.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "target/proc.h"

#include <errno.h>
#include <strings.h>
#include <sys/syscall.h>

#define HARDWARE(name) \
    { \
        PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name \
    }
#define SOFTWARE(name) \
    { \
        PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name \
    }

static const struct {
    const char *name;
    struct perf_event_kind kind;
} named_events[] = {
    {"cycles", HARDWARE(CPU_CYCLES)},
    {"cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", HARDWARE(BUS_CYCLES)},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"cpu-clock", SOFTWARE(CPU_CLOCK)},
    {"task-clock", SOFTWARE(TASK_CLOCK)},
    {"page-faults", SOFTWARE(PAGE_FAULTS)},
    {"faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES)},
    {"cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
};

static bool cache_event_by_name(const char *name, struct perf_event_kind *out)
{
    /* In the order of the kernel's enumerations. */
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const outcomes[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    for (uint64_t cache = 0; cache < COUNT_OF(caches); cache++) {
        for (uint64_t i = 0; i < COUNT_OF(outcomes) * 2; i++) {
            AUTO_FREE char *known = string_format("%s-%s", caches[cache], outcomes[i / 2][i % 2]);
            if (strcasecmp(known, name) == 0) {
                *out = (struct perf_event_kind){PERF_TYPE_HW_CACHE,
                                                cache | (i / 2) << 8 | (i % 2) << 16};
                return true;
            }
        }
    }
    return false;
}

bool perf_event_by_name(const char *name, struct perf_event_kind *out)
{
    AUTO_FREE char *dashed = string_copy(name);
    for (char *at = dashed; (at = strchr(at, '_'));)
        *at = '-';
    for (size_t i = 0; i < COUNT_OF(named_events); i++) {
        if (strcasecmp(named_events[i].name, dashed) == 0) {
            *out = named_events[i].kind;
            return true;
        }
    }
    if (name[0] != 'r')
        return cache_event_by_name(dashed, out);
    AUTO_FREE char *hex = string_format("0x%s", name + 1);
    out->type = PERF_TYPE_RAW;
    return number_parse(hex, &out->config);
}

/* The kernel offers a generic event to each PMU, but a raw one only to that of the large cores. */
static uint32_t raw_type_of(int cpu)
{
    static struct core_kinds kinds;
    static bool is_known;
    if (!is_known)
        core_kinds_read(&kinds);
    is_known = true;
    vector_for_each (kind, &kinds)
        if (cpu_list_has(&kind->cpus, cpu))
            return kind->pmu_type;
    return PERF_TYPE_RAW;
}

int perf_event_open(const struct perf_event_attr *attributes, pid_t pid, int cpu,
                    unsigned long flags)
{
    struct perf_event_attr for_cpu = *attributes;
    for_cpu.size = sizeof for_cpu;
    if (for_cpu.type == PERF_TYPE_RAW)
        for_cpu.type = raw_type_of(cpu);
    const long fd =
        syscall(SYS_perf_event_open, &for_cpu, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0 || errno != EINVAL || !for_cpu.inherit_thread)
        return (int)fd;
    /* An older kernel reports children too, and the reader leaves them out. */
    for_cpu.inherit_thread = 0;
    return (int)syscall(SYS_perf_event_open, &for_cpu, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

/* 0, or why the event is refused. It is never enabled. */
static int try_event(struct perf_event_kind event, pid_t pid, int cpu, bool with_kernel)
{
    struct perf_event_attr attributes = {
        .type = event.type, .config = event.config, .disabled = 1, .exclude_kernel = !with_kernel};
    AUTO_CLOSE int fd = perf_event_open(&attributes, pid, cpu, 0);
    return fd < 0 ? errno : 0;
}

static int try_own_clock(bool with_kernel)
{
    return try_event((struct perf_event_kind)SOFTWARE(CPU_CLOCK), 0, -1, with_kernel);
}

const struct perf_access *perf_access(void)
{
    static struct perf_access access;
    static bool is_known;
    if (!is_known) {
        access.sees_kernel = try_own_clock(true) == 0;
        access.errnum = access.sees_kernel ? 0 : try_own_clock(false);
        is_known = true;
    }
    return &access;
}

static struct error *explain(int errnum)
{
    const long level = proc_setting(PERF_PARANOID_PATH, 0);
    struct proc_status self = {0};
    proc_read_status(getpid(), &self);
    if (errnum == EACCES && level > 0)
        return error_remedy(error_new("kernel.perf_event_paranoid is %ld", level),
                            "Use sudo, or run: sudo sysctl kernel.perf_event_paranoid=%ld",
                            MIN(level - 1, 1));
    if ((errnum == EPERM || errnum == ENOSYS) && self.has_seccomp)
        return error_remedy(error_new("a seccomp filter denies perf_event_open"),
                            "In a container, add --cap-add PERFMON or allow perf_event_open.");
    if (errnum == ENOSYS)
        return error_remedy(error_new("this kernel has no perf events"),
                            "Use a kernel built with CONFIG_PERF_EVENTS.");
    if (errnum == ENODEV && perf_access()->errnum == ENODEV)
        return error_new("this kernel or sandbox has no perf events");
    if (errnum == ENOENT || errnum == EOPNOTSUPP)
        return error_new("this machine has no counter for that event");
    if (errnum == EMFILE)
        return error_remedy(error_new("perf needs more descriptors than the limit allows"),
                            "Raise the hard limit, with 'ulimit -n' as root or LimitNOFILE.");
    return error_errno(errnum, "perf_event_open failed");
}

struct error *perf_explain_refusal(int errnum)
{
    struct error *const error = explain(errnum);
    error->errnum = errnum;
    return error;
}

/* A thread's event opens on any CPU that the kernel has a number for. Only a CPU's own event, which
 * takes privilege, tells that it is offline. */
static void find_cpus_by_trying(struct cpu_list *out)
{
    const struct perf_event_kind nothing = SOFTWARE(DUMMY);
    for (int cpu = 0; try_event(nothing, 0, cpu, false) == 0; cpu++)
        if (try_event(nothing, -1, cpu, false) != ENODEV)
            vector_push(out, cpu);
}

size_t perf_online_cpus(int **cpus)
{
    struct cpu_list online = {0};
    if (!cpus_listed_online(&online)) {
        online.count = 0;
        find_cpus_by_trying(&online);
    }
    if (!online.count)
        vector_push(&online, 0); /* for the caller to meet perf's refusal */
    *cpus = online.items;
    return online.count;
}

void perf_cpus_without_event(const struct perf_event_kind *event, struct cpu_list *out)
{
    if (event->type == PERF_TYPE_SOFTWARE)
        return;
    CLEANUP(core_kinds_deinit) struct core_kinds kinds;
    core_kinds_read(&kinds);
    const size_t before = out->count;
    bool any_has_it = false;
    vector_for_each (kind, &kinds) {
        if (try_event(*event, 0, kind->cpus.items[0], false) == 0)
            any_has_it = true;
        else
            vector_for_each (cpu, &kind->cpus)
                vector_push(out, *cpu);
    }
    if (!any_has_it)
        out->count = before;
}

char *perf_warn_of_cpus_without_event(const struct perf_event_kind *event, const char *name)
{
    AUTO_FREE struct cpu_list cpus = {0};
    perf_cpus_without_event(event, &cpus);
    if (!cpus.count)
        return NULL;
    return string_format("This machine's cores differ, and %s cannot be counted on %zu of its "
                         "CPUs. What ran there is missing.",
                         name, cpus.count);
}
