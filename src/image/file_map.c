#include "image/file_map.h"

#include "base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The handler walks these without a lock, so they are reused and never freed. */
struct guarded_range {
    _Atomic(uint8_t *) start; /* NULL while unused */
    atomic_size_t size;
    atomic_bool has_faulted;
    bool is_detached;
    struct guarded_range *next, *next_unused;
};

static _Atomic(struct guarded_range *) all_ranges;
static struct guarded_range *unused_ranges;
static pthread_mutex_t ranges_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction earlier_action;
static size_t page_size;

static void *map_zeroes(void *address, size_t size)
{
    return mmap(address, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
}

static bool cover_fault(const void *address)
{
    for (struct guarded_range *range = all_ranges; range; range = range->next) {
        uint8_t *const start = range->start;
        const size_t offset = (uintptr_t)address - (uintptr_t)start;
        if (!start || offset >= range->size)
            continue;
        const size_t page = offset - offset % page_size;
        range->has_faulted = true;
        return map_zeroes(start + page, range->size - page) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context __attribute__((unused)))
{
    const int saved_errno = errno;
    if (info->si_code <= 0 || !cover_fault(info->si_addr)) {
        sigaction(number, &earlier_action, NULL);
        raise(number);
    }
    errno = saved_errno;
}

static struct guarded_range *guard_range(uint8_t *start, size_t size)
{
    pthread_mutex_lock(&ranges_lock);
    if (!all_ranges) {
        page_size = (size_t)getpagesize();
        const struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, &earlier_action);
    }
    struct guarded_range *range = unused_ranges;
    if (range) {
        unused_ranges = range->next_unused;
    } else {
        range = memory_zeroed(1, sizeof *range);
        range->next = all_ranges;
        all_ranges = range;
    }
    range->has_faulted = range->is_detached = false;
    range->size = size;
    range->start = start;
    pthread_mutex_unlock(&ranges_lock);
    return range;
}

int file_map_init(struct file_map *map, int fd, size_t size)
{
    void *const bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (bytes == MAP_FAILED)
        return errno;
    *map = (struct file_map){bytes, size, guard_range(bytes, size)};
    return 0;
}

void file_map_adopt(struct file_map *map, void *bytes, size_t size)
{
    *map = (struct file_map){bytes, size, NULL};
}

void file_map_deinit(struct file_map *map)
{
    if (map->guard) {
        pthread_mutex_lock(&ranges_lock);
        map->guard->start = NULL;
        map->guard->next_unused = unused_ranges;
        unused_ranges = map->guard;
        pthread_mutex_unlock(&ranges_lock);
        munmap(map->bytes, map->size);
    } else {
        free(map->bytes);
    }
    *map = (struct file_map){0};
}

bool file_map_is_truncated(const struct file_map *map)
{
    if (!map->guard)
        return false;
    (void)*(volatile const uint8_t *)(map->bytes + map->size - 1);
    return map->guard->has_faulted;
}

void file_map_detach(struct file_map *map)
{
    if (!map->guard || map->guard->is_detached)
        return;
    void *const copy = map_zeroes(NULL, map->size);
    if (copy == MAP_FAILED)
        return;
    memcpy(copy, map->bytes, map->size);
    if (mremap(copy, map->size, map->size, MREMAP_MAYMOVE | MREMAP_FIXED, map->bytes) == MAP_FAILED)
        munmap(copy, map->size);
    else
        map->guard->is_detached = true;
}

void file_map_shed(const struct file_map *map, const uint8_t *bytes, size_t size)
{
    if (!map->guard || map->guard->is_detached || !bytes)
        return;
    const size_t offset = (size_t)(bytes - map->bytes);
    const size_t first = (offset + page_size - 1) / page_size * page_size;
    const size_t end = (offset + size) / page_size * page_size;
    if (first < end)
        madvise(map->bytes + first, end - first, MADV_DONTNEED);
}
