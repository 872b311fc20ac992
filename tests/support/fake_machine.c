/* Preloaded into profkit, this gives it the answers of another machine; see fake_machine.py.
 *
 *   FAKE_FILES=DIRECTORY  a file or directory under it replaces the one of that path under /sys
 *   FAKE_GVISOR           no perf, and no /proc/.../syscall or schedstat
 *   FAKE_CPUS=N           perf accepts N CPUs; nothing ever runs on the added ones
 *   FAKE_DESCRIPTORS=N    is the limit, and the added CPUs' events on threads take no real ones
 *   FAKE_HYBRID           CPU 0 and the others have PMUs of their own, whose events are timers
 *   FAKE_KVM              every sample of user code is reported as that of a guest
 *   FAKE_UNCOUNTED_FILTERS  /proc/.../status has no Seccomp_filters
 *   FAKE_CROWDED          profkit loses its CPU for a while after each PTRACE_SEIZE
 *   FAKE_STOLEN=N         a hypervisor takes N of every 8 ms from each thread that runs */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

/* Without <fcntl.h>, whose declaration depends on the flags of the build. */
int open64(const char *path, int flags, ...);

/* The next definition of a function that is replaced here. */
#define REAL(function) \
    ({ \
        static __typeof__(function) *real; \
        real ?: (real = dlsym(RTLD_NEXT, #function)); \
    })

enum { ATOM_PMU_TYPE = 10, MOST_DESCRIPTORS = 1 << 22, MOST_RINGS = 1024, PAGE = 4096 };
enum { CROWDED_OUT_US = 5000, THEFT_EVERY_MS = 8, NS_PER_MS = 1000000 };
enum descriptor_kind { OTHER, EVENT, EVENT_OF_ADDED_CPU, PRETENDED };

static const char *files;
static bool is_gvisor, is_hybrid, is_kvm, hides_filter_count, is_crowded;
static int real_cpus, cpus, descriptors, stolen_ms = -1;
static uint8_t kinds[MOST_DESCRIPTORS];

/* The kernel's rings cannot be written to, so profkit is given copies. */
static struct ring {
    struct perf_event_mmap_page *real, *copy;
    size_t size;
} rings[MOST_RINGS];
static size_t ring_count;
/* Each of profkit's threads reads the clock, and so copies. */
static pthread_mutex_t rings_lock = PTHREAD_MUTEX_INITIALIZER;

/* Wrappers before profkit pass the library on; profkit's targets must not get it. */
__attribute__((constructor)) static void start(void)
{
    if (strcmp(program_invocation_short_name, "profkit") != 0)
        return;
    unsetenv("LD_PRELOAD");
    is_crowded = getenv("FAKE_CROWDED");
    stolen_ms = (int)strtol(getenv("FAKE_STOLEN") ?: "-1", NULL, 10);
    real_cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    cpus = (int)strtol(getenv("FAKE_CPUS") ?: "0", NULL, 10);
    descriptors = (int)strtol(getenv("FAKE_DESCRIPTORS") ?: "0", NULL, 10);
    struct rlimit64 limit;
    if (descriptors && REAL(getrlimit64)(RLIMIT_NOFILE, &limit) == 0)
        setrlimit64(RLIMIT_NOFILE, &(struct rlimit64){limit.rlim_max, limit.rlim_max});
    files = getenv("FAKE_FILES");
    is_gvisor = getenv("FAKE_GVISOR");
    is_hybrid = getenv("FAKE_HYBRID");
    is_kvm = getenv("FAKE_KVM");
    hides_filter_count = getenv("FAKE_UNCOUNTED_FILTERS");
}

static int fail(int errnum)
{
    errno = errnum;
    return -1;
}

static const char *replaced(const char *path, char buffer[PATH_MAX])
{
    if (!files || strncmp(path, "/sys/", strlen("/sys/")) != 0)
        return path;
    snprintf(buffer, PATH_MAX, "%s%s", files, path);
    return access(buffer, F_OK) == 0 ? buffer : path;
}

static bool is_missing(const char *path)
{
    const char *const name = strrchr(path, '/');
    return is_gvisor && strncmp(path, "/proc/", strlen("/proc/")) == 0 &&
           (strcmp(name, "/syscall") == 0 || strcmp(name, "/schedstat") == 0);
}

/* Gives a copy in which that line has another name. */
static int without_filter_count(int fd)
{
    char text[8192] = "";
    const ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    char *const line = strstr(text, "Seccomp_filters:");
    if (line)
        *line = 'X';
    const int copy = size < 0 ? -1 : memfd_create("status", MFD_CLOEXEC);
    return pwrite(copy, text, (size_t)size, 0) == size ? copy : fail(ENOENT);
}

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const unsigned mode = va_arg(arguments, unsigned);
    va_end(arguments);
    char buffer[PATH_MAX];
    if (hides_filter_count && strncmp(path, "/proc/", strlen("/proc/")) == 0 &&
        strcmp(strrchr(path, '/'), "/status") == 0)
        return without_filter_count(REAL(open64)(path, flags, mode));
    return is_missing(path) ? fail(ENOENT) : REAL(open64)(replaced(path, buffer), flags, mode);
}

/* The scheduler leaves stolen time out of a thread's, and puts it nowhere else. */
ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    const ssize_t size = REAL(pread64)(fd, buf, nbytes, offset);
    char link[64], path[PATH_MAX] = "";
    if (stolen_ms <= 0 || size <= 0 || snprintf(link, sizeof link, "/proc/self/fd/%d", fd) < 0 ||
        readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/schedstat"))
        return size;
    char *rest = NULL;
    const long ran_ns = strtol(buf, &rest, 10), every_ns = (long)THEFT_EVERY_MS * NS_PER_MS;
    const long kept_ns = every_ns - (long)stolen_ms * NS_PER_MS, last_ns = ran_ns % every_ns;
    /* Leading zeros keep the line as long. */
    snprintf(buf, (size_t)(rest - (char *)buf) + 1, "%0*ld", (int)(rest - (char *)buf),
             ran_ns / every_ns * kept_ns + (last_ns < kept_ns ? last_ns : kept_ns));
    *rest = ' ';
    return size;
}

/* In /proc/stat, one CPU has had work since the boot. */
ssize_t read(int fd, void *buf, size_t nbytes)
{
    const ssize_t size = REAL(read)(fd, buf, nbytes);
    if (stolen_ms < 0 || size < 5 || memcmp(buf, "cpu  ", 5) != 0)
        return size;
    const long ticks = times(&(struct tms){0}), stolen = ticks * stolen_ms / THEFT_EVERY_MS;
    return snprintf(buf, nbytes, "cpu  %ld 0 0 0 0 0 0 %ld 0 0\n", ticks - stolen, stolen);
}

int access(const char *name, int type)
{
    return is_missing(name) ? fail(ENOENT) : REAL(access)(name, type);
}

DIR *opendir(const char *name)
{
    char buffer[PATH_MAX];
    return REAL(opendir)(replaced(name, buffer));
}

/* As perf_init_event and x86_pmu_event_init decide: a raw event goes to the PMU of its type alone,
 * and a generic one that names no PMU to any that takes it. The small cores have no cache events.
 */
static bool hybrid_accepts(const struct perf_event_attr *event, int cpu)
{
    const uint64_t pmu_of_cpu = cpu > 0 ? ATOM_PMU_TYPE : PERF_TYPE_RAW;
    const bool is_generic = event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
    const uint64_t pmu = is_generic ? event->config >> 32 ?: pmu_of_cpu : event->type;
    return (cpu < 0 || pmu == pmu_of_cpu) &&
           (pmu != ATOM_PMU_TYPE || event->type != PERF_TYPE_HW_CACHE);
}

/* Its number lies above any that the tests really use. */
static int pretend_to_open(void)
{
    static int next = 16384;
    if (next >= descriptors)
        return fail(EMFILE);
    kinds[next] = PRETENDED;
    return next++;
}

int getrlimit64(__rlimit_resource_t resource, struct rlimit64 *rlimits)
{
    if (resource != RLIMIT_NOFILE || !descriptors)
        return REAL(getrlimit64)(resource, rlimits);
    *rlimits = (struct rlimit64){descriptors, descriptors};
    return 0;
}

int getdtablesize(void)
{
    return descriptors ?: REAL(getdtablesize)();
}

static long open_event(struct perf_event_attr event, pid_t pid, int cpu, int group, long flags)
{
    if (is_gvisor)
        return fail(ENODEV);
    if (is_hybrid && event.type != PERF_TYPE_SOFTWARE) {
        if (!hybrid_accepts(&event, cpu))
            return fail(ENOENT);
        event.type = PERF_TYPE_SOFTWARE;
        event.config = PERF_COUNT_SW_CPU_CLOCK;
        event.precise_ip = 0;
    }
    const bool is_added = cpu >= real_cpus && cpu < cpus;
    if (is_added && descriptors && event.inherit)
        return pretend_to_open();
    if (is_added) {
        cpu %= real_cpus;
        event.disabled = 1;
        event.enable_on_exec = 0;
    }
    const long fd = REAL(syscall)(SYS_perf_event_open, &event, pid, cpu, group, flags);
    if (fd >= 0 && fd < MOST_DESCRIPTORS)
        kinds[fd] = is_added ? EVENT_OF_ADDED_CPU : EVENT;
    return fd;
}

long syscall(long sysno, ...)
{
    va_list arguments;
    va_start(arguments, sysno);
    void *const first = va_arg(arguments, void *);
    long rest[5];
    for (size_t i = 0; i < 5; i++)
        rest[i] = va_arg(arguments, long);
    va_end(arguments);
    if (sysno == SYS_perf_event_open)
        return open_event(*(struct perf_event_attr *)first, (pid_t)rest[0], (int)rest[1],
                          (int)rest[2], rest[3]);
    return REAL(syscall)(sysno, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

long ptrace(enum __ptrace_request request, ...)
{
    va_list list;
    va_start(list, request);
    const pid_t pid = va_arg(list, pid_t);
    void *const address = va_arg(list, void *), *const data = va_arg(list, void *);
    va_end(list);
    const long result = REAL(ptrace)(request, pid, address, data);
    if (is_crowded && request == PTRACE_SEIZE && result == 0)
        usleep(CROWDED_OUT_US);
    return result;
}

static enum descriptor_kind kind_of(int fd)
{
    return fd >= 0 && fd < MOST_DESCRIPTORS ? kinds[fd] : OTHER;
}

int close(int fd)
{
    if (kind_of(fd) != OTHER)
        kinds[fd] = OTHER;
    return REAL(close)(fd);
}

/* Each CPU adds to a user's allowance of locked memory, so the added CPUs' rings are free. */
static bool has_free_ring(int fd)
{
    return kind_of(fd) == EVENT_OF_ADDED_CPU && geteuid() != 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *const argument = va_arg(arguments, void *);
    va_end(arguments);
    if (has_free_ring(fd) || kind_of(fd) == PRETENDED ||
        (kind_of(fd) == EVENT_OF_ADDED_CPU && request == PERF_EVENT_IOC_ENABLE))
        return 0;
    return REAL(ioctl)(fd, request, argument);
}

static void *map_zeroes(size_t size)
{
    return REAL(mmap64)(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    /* A descriptor without a ring polls as hung up; one page is the least that it can have. */
    if (has_free_ring(fd))
        return REAL(mmap64)(NULL, PAGE, prot, flags, fd, 0) == MAP_FAILED ? MAP_FAILED
                                                                          : map_zeroes(len);
    void *const real = REAL(mmap64)(addr, len, prot, flags, fd, offset);
    if (!is_kvm || kind_of(fd) == OTHER || real == MAP_FAILED || ring_count == MOST_RINGS)
        return real;
    void *const copy = map_zeroes(len);
    pthread_mutex_lock(&rings_lock);
    rings[ring_count++] = (struct ring){real, copy, len - PAGE};
    pthread_mutex_unlock(&rings_lock);
    return copy;
}

int munmap(void *addr, size_t len)
{
    if (!ring_count)
        return REAL(munmap)(addr, len);
    pthread_mutex_lock(&rings_lock);
    for (size_t i = 0; i < ring_count; i++) {
        if (rings[i].copy == addr) {
            REAL(munmap)(rings[i].real, len);
            rings[i] = rings[--ring_count];
        }
    }
    pthread_mutex_unlock(&rings_lock);
    return REAL(munmap)(addr, len);
}

static void copy_as_guest(const struct ring *ring)
{
    const uint8_t *const from = (const uint8_t *)ring->real + PAGE;
    uint8_t *const to = (uint8_t *)ring->copy + PAGE;
    const uint64_t head = __atomic_load_n(&ring->real->data_head, __ATOMIC_ACQUIRE);
    while (ring->copy->data_head < head) {
        const size_t at = ring->copy->data_head % ring->size;
        const size_t size = ((const struct perf_event_header *)(from + at))->size;
        const size_t before_end = size < ring->size - at ? size : ring->size - at;
        memcpy(to + at, from + at, before_end);
        memcpy(to, from, size - before_end);
        struct perf_event_header *const record = (struct perf_event_header *)(to + at);
        if (record->type == PERF_RECORD_SAMPLE &&
            (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
            record->misc ^= PERF_RECORD_MISC_USER ^ PERF_RECORD_MISC_GUEST_USER;
        __atomic_fetch_add(&ring->copy->data_head, size, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&ring->real->data_tail, ring->copy->data_tail, __ATOMIC_RELEASE);
}

/* profkit reads the clock to know up to when it may read the rings. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    const int result = REAL(clock_gettime)(clock_id, tp);
    if (!ring_count)
        return result;
    pthread_mutex_lock(&rings_lock);
    for (size_t i = 0; i < ring_count; i++)
        copy_as_guest(&rings[i]);
    pthread_mutex_unlock(&rings_lock);
    return result;
}
