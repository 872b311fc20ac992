#include "probe/heap/heap_area.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "image/frame_index.h"
#include "probe/heap/lifeline.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    WORD = sizeof(uint64_t),
    /* With samples closer than DENSE_EVERY, the log must outlast any pause of profkit's. */
    DENSE_EVERY = 4096,
    DENSE_LOG_SIZE = HEAP_MOST_PARTS * HEAP_PART_SIZE,
    SPARSE_LOG_SIZE = 64 << 20,
    SMALLEST_LOG_SIZE = 16 << 20,
    BEFORE_WORDS = HEAP_TABLES_SIZE + HEAP_LOG_WORDS_OFFSET,
};

_Static_assert((int)HEAP_LOG_CLAIMS > (int)COUNTERS_THREAD_LIMIT, "each block has a claim");
_Static_assert(sizeof(struct frame_index_entry) == sizeof(struct heap_index_entry), "");

/* Under a limit on its address space, the target gives up a sixteenth for the log. */
static uint64_t choose_log_size(pid_t pid, uint64_t every)
{
    struct rlimit limit = {RLIM_INFINITY};
    prlimit(pid, RLIMIT_AS, NULL, &limit);
    uint64_t size = every < DENSE_EVERY ? DENSE_LOG_SIZE : SPARSE_LOG_SIZE;
    while (size > SMALLEST_LOG_SIZE && size > limit.rlim_cur / 16)
        size /= 2;
    return size;
}

/* An area is never unmapped, since a probe may still hold its address. */
static struct heap_range find_old_area(pid_t tid, uint64_t least_size)
{
    AUTO_FREE char *maps = proc_read(tid, "maps");
    struct proc_mapping mapping, before = {0};
    for (char *at = maps; at && proc_next_mapping(&at, &mapping); before = mapping) {
        const struct heap_range area = {mapping.start - HEAP_TABLES_SIZE,
                                        mapping.end - mapping.start + HEAP_TABLES_SIZE};
        if (text_equal(mapping.path, "/memfd:" HEAP_FILE_NAME) &&
            mapping.file_offset == HEAP_TABLES_SIZE && area.size >= least_size &&
            before.end == mapping.start && before.start <= area.start && !before.inode)
            return area;
    }
    return (struct heap_range){0};
}

static void advise(const struct injector *injector, uint64_t address, uint64_t size,
                   uint64_t advice)
{
    uint64_t ignored = 0;
    error_destroy(injector_call(injector, "madvise",
                                (struct system_call){SYS_madvise, {address, size, advice}}, NULL,
                                &ignored));
}

static struct error *map_in_target(const struct injector *injector, uint64_t remote_fd,
                                   struct heap_range place, bool replaces, uint64_t *address)
{
    const uint64_t access = PROT_READ | PROT_WRITE;
    const struct system_call all = {SYS_mmap,
                                    {place.start, place.size, access,
                                     MAP_SHARED | MAP_NORESERVE | (replaces ? MAP_FIXED : 0),
                                     remote_fd}};
    TRY(injector_call(injector, "mmap", all, NULL, address));
    const struct system_call tables = {SYS_mmap,
                                       {*address, HEAP_TABLES_SIZE, access,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
                                        UINT64_MAX}};
    TRY(injector_call(injector, "mmap", tables, NULL, address));
    advise(injector, *address, place.size, MADV_DONTDUMP);
    advise(injector, *address, HEAP_TABLES_SIZE, MADV_NOHUGEPAGE);
    return NULL;
}

static size_t own_mapping_size(const struct heap_area *area)
{
    return (size_t)getpagesize() + HEAP_LOG_WORDS_OFFSET + area->log_words * WORD;
}

/* With a private page before it, for the lifeline. */
static bool map_own_log(int fd, struct heap_area *area)
{
    const size_t page = (size_t)getpagesize(), size = own_mapping_size(area);
    uint8_t *const start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd,
                                (off_t)(HEAP_TABLES_SIZE - page));
    if (start == MAP_FAILED)
        return false;
    area->log = (struct heap_log *)(start + page);
    return mmap(start, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) != MAP_FAILED;
}

static struct error *share(const struct injector *injector, uint64_t remote_fd, uint64_t near,
                           struct heap_area *area)
{
    const uint64_t size = BEFORE_WORDS + area->log_words * WORD;
    const struct heap_range old = find_old_area(injector->thread->tid, size);
    const struct heap_range place =
        old.size ? old : (struct heap_range){near - MIN(near, 2 * size + DENSE_LOG_SIZE), size};
    AUTO_FREE char *name = string_format("fd/%d", (int)remote_fd);
    AUTO_CLOSE int fd = proc_open(injector->thread->tid, name, O_RDWR);
    if (fd < 0 || ftruncate(fd, (off_t)place.size) != 0 || !map_own_log(fd, area))
        return error_errno(errno, "cannot share memory with it");
    return map_in_target(injector, remote_fd, place, old.size, &area->address);
}

static bool write_table(const struct heap_area *area, const struct injector *injector,
                        size_t offset, const void *bytes, size_t size)
{
    return injector_write(injector, area->address + offset, bytes, size);
}

static bool fill_table(const struct heap_area *area, const struct injector *injector, size_t offset,
                       uint8_t byte, size_t size)
{
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, size, 1);
    return write_table(area, injector, offset, memset(bytes, byte, size), size);
}

struct error *heap_area_create(const struct injector *injector, uint64_t near, uint64_t every,
                               struct heap_area *out)
{
    uint64_t remote_fd = 0, ignored = 0;
    *out = (struct heap_area){.log_words = choose_log_size(injector->thread->pid, every) / WORD,
                              .every = every};
    TRY(injector_call(injector, "memfd_create",
                      (struct system_call){SYS_memfd_create, {0, MFD_CLOEXEC}}, HEAP_FILE_NAME,
                      &remote_fd));
    struct error *error = share(injector, remote_fd, near, out);
    error_destroy(injector_call(injector, "close", (struct system_call){SYS_close, {remote_fd}},
                                NULL, &ignored));
    if (!error && every == 1 &&
        !fill_table(out, injector, offsetof(struct heap_tables, filter), HEAP_FILTER_FULL,
                    HEAP_FILTER_SIZE))
        error = error_errno(errno, "cannot write to its memory");
    if (error) {
        heap_area_destroy(out);
        return error;
    }
    out->log->granted = out->log_words;
    lifeline_tie(out->log);
    return NULL;
}

void heap_area_close(const struct heap_area *area)
{
    lifeline_untie(area->log);
}

void heap_area_destroy(struct heap_area *area)
{
    const size_t page = (size_t)getpagesize(), size = own_mapping_size(area);
    if (!area->log)
        return;
    madvise(area->log, size - page, MADV_REMOVE);
    munmap((uint8_t *)TAKE(area->log) - page, size);
}

bool heap_area_give(const struct heap_area *area, const struct thread_block *block, uint64_t seed)
{
    struct heap_thread thread = {.filter = area->address + offsetof(struct heap_tables, filter) -
                                           counters_address(block->file, block->index),
                                 .area = area->address,
                                 .log_mask = area->log_words - 1,
                                 .every = area->every,
                                 .random = seed,
                                 .tid = (uint64_t)block->tid,
                                 .claim = block->index,
                                 .stack_low = block->stack_top,
                                 .stack_top = block->stack_top};
    if (block->index >= area->log->claim_count)
        __atomic_store_n(&area->log->claim_count, block->index + 1, __ATOMIC_RELEASE);
    thread.budget = heap_draw_budget(thread.every, &thread.random);
    return pwrite(block->file->fd, &thread, sizeof thread,
                  counters_place(block->index, BLOCK_HEAP)) == sizeof thread;
}

void heap_area_take_back(const struct heap_area *area, uint32_t block)
{
    struct heap_claim *const claim = &area->log->claims[block];
    for (size_t i = 0; i < COUNT_OF(claim->positions); i++)
        __atomic_store_n(&claim->positions[i], 0, __ATOMIC_RELEASE);
}

/* The table is read from the target each time, since a fork may have copied it at any moment. */
struct listing {
    const struct heap_area *area;
    const struct injector *injector;
    struct heap_tables_head head;
    struct heap_module *modules;
};

static uint64_t identity_of(const struct module *module)
{
    if (!module->file || !module->file->image)
        return 0;
    const uint64_t file = hash_combine((uintptr_t)module->file, module->file->inode);
    return hash_combine(hash_combine(file, module->start), module->end) >> 1 | 1;
}

static void write_module(struct listing *listing, size_t slot, struct heap_module module)
{
    listing->modules[slot] = module;
    write_table(listing->area, listing->injector,
                offsetof(struct heap_tables, modules) + slot * sizeof module, &module,
                sizeof module);
}

/* Without room, its frames are left to profkit's unwinder. */
static void add_module(struct listing *listing, const struct module *module)
{
    struct heap_tables_head *const head = &listing->head;
    size_t slot = 0;
    while (slot < head->module_count && listing->modules[slot].identity)
        slot++;
    if (slot == HEAP_MOST_MODULES)
        return;
    struct frame_index index = image_frame_index(module->file->image);
    uint64_t entries = module->bias + index.address;
    if (!index.address) {
        const size_t offset = offsetof(struct heap_tables, indexed) +
                              head->indexed_count * sizeof(struct heap_index_entry);
        if (index.count > HEAP_MOST_INDEXED - head->indexed_count ||
            !write_table(listing->area, listing->injector, offset, index.built.items,
                         index.count * sizeof(struct heap_index_entry)))
            index.count = 0;
        head->indexed_count += index.count;
        entries = listing->area->address + offset;
    }
    vector_deinit(&index.built);
    head->module_count = MAX(head->module_count, slot + 1);
    write_module(listing, slot,
                 (struct heap_module){identity_of(module),
                                      module->bias + index.base,
                                      entries,
                                      index.count,
                                      {module->start, module->end - module->start}});
}

/* `present` has the identities of the process's modules, and those that are listed get a 1. */
static bool remove_unloaded(struct listing *listing, const struct map *present)
{
    bool has_removed = false;
    for (size_t slot = 0; slot < listing->head.module_count; slot++) {
        const uint64_t identity = listing->modules[slot].identity & INT64_MAX;
        struct map_entry *const entry = map_find(present, identity);
        if (entry) {
            entry->value = true;
        } else if (identity) {
            write_module(listing, slot, (struct heap_module){0});
            has_removed = true;
        }
    }
    if (has_removed)
        fill_table(listing->area, listing->injector, offsetof(struct heap_tables, rules), 0,
                   sizeof((struct heap_tables *)NULL)->rules);
    return has_removed;
}

static void list_own_code(struct heap_tables_head *head, const struct module_source *source)
{
    head->own_count = 0;
    vector_for_each (module, &source->space->modules) {
        const struct allocator_code *const code =
            module->file ? source->allocator_in(source->context, module->file) : NULL;
        for (size_t i = 0; code && i < code->own.count && head->own_count < HEAP_MOST_OWN_RANGES;
             i++)
            head->own[head->own_count++] = (struct heap_range){
                module->bias + code->own.items[i].start, code->own.items[i].size};
    }
}

bool heap_area_list_modules(const struct heap_area *area, const struct injector *injector,
                            const struct module_source *source, bool *is_ambiguous)
{
    AUTO_FREE struct heap_module *modules = memory_resize(NULL, HEAP_MOST_MODULES, sizeof *modules);
    struct listing listing = {area, injector, .modules = modules};
    struct heap_tables_head *const head = &listing.head;
    if (!injector_read(injector, area->address, head, sizeof *head) ||
        head->module_count > HEAP_MOST_MODULES || head->indexed_count > HEAP_MOST_INDEXED ||
        !injector_read(injector, area->address + offsetof(struct heap_tables, modules), modules,
                       head->module_count * sizeof *modules))
        return true;
    CLEANUP(map_deinit) struct map present = {0};
    uint64_t salt = 1;
    vector_for_each (module, &source->space->modules) {
        const uint64_t identity = identity_of(module);
        if (identity) {
            map_insert(&present, identity);
            salt = hash_combine(salt, identity);
        }
    }
    bool has_changed = remove_unloaded(&listing, &present);
    *is_ambiguous |= has_changed;
    vector_for_each (module, &source->space->modules) {
        const struct map_entry *const entry = map_find(&present, identity_of(module));
        if (entry && !entry->value) {
            add_module(&listing, module);
            has_changed = true;
        }
    }
    if (!has_changed)
        return false;
    if (*is_ambiguous)
        head->salt = salt;
    list_own_code(head, source);
    write_table(area, injector, 0, head, sizeof *head);
    return true;
}
