#include "probe/engine/region.h"

#include "base/text.h"
#include "probe/counters/counters.h"
#include "target/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REGION_MAGIC "profkit stubs 1"
enum { DETOUR_OFFSET = 64, STUBS_OFFSET = DETOUR_OFFSET + DETOUR_SIZE, PLACEMENT_ATTEMPTS = 4 };
static const uint64_t LOWEST_ADDRESS = 0x10000;

struct region_header {
    char magic[sizeof REGION_MAGIC];
    uint64_t size;
    uint64_t journal_offset, journal_count; /* the count is 0 in a region that is not in use */
};

static uint64_t page_size(void)
{
    return (uint64_t)getpagesize();
}

static uint64_t page_floor(uint64_t address)
{
    return address & ~(page_size() - 1);
}

void memory_layout_read(pid_t tid, struct memory_layout *layout)
{
    memory_layout_deinit(layout);
    AUTO_FREE char *maps = proc_read(tid, "maps");
    struct proc_mapping mapping;
    for (char *at = maps; at && proc_next_mapping(&at, &mapping);) {
        const struct address_span span = {mapping.start, mapping.end,
                                          text_equal(mapping.path, "[stack]"), mapping.is_shared};
        vector_push(&layout->spans, span);
        if (text_equal(mapping.path, "/memfd:" COUNTERS_FILE_NAME))
            layout->counters = span;
        if (mapping.is_executable && !mapping.is_writable && !*mapping.path)
            vector_push(&layout->anonymous_code, mapping.start);
    }
}

void memory_layout_deinit(struct memory_layout *layout)
{
    vector_deinit(&layout->spans);
    vector_deinit(&layout->anonymous_code);
    layout->counters = (struct address_span){0};
}

static int compare_with_span(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct address_span *const span = item;
    return address < span->start ? -1 : address >= span->end;
}

const struct address_span *memory_layout_find(const struct memory_layout *layout, uint64_t address)
{
    if (!layout->spans.count)
        return NULL;
    return bsearch(&address, layout->spans.items, layout->spans.count, sizeof *layout->spans.items,
                   compare_with_span);
}

static bool read_header(const struct injector *injector, uint64_t address,
                        struct region_header *out)
{
    return injector_read(injector, address, out, sizeof *out) &&
           memcmp(out->magic, REGION_MAGIC, sizeof out->magic) == 0 && out->size &&
           out->size < STUB_REACH && out->journal_count < out->size / sizeof(struct patch_write);
}

bool region_is_at(pid_t tid, uint64_t address)
{
    char magic[sizeof REGION_MAGIC];
    return target_read(tid, address, magic, sizeof magic) == sizeof magic &&
           memcmp(magic, REGION_MAGIC, sizeof magic) == 0;
}

static bool write_header(const struct injector *injector, const struct region *region,
                         uint64_t journal_offset, uint64_t journal_count)
{
    const struct region_header header = {REGION_MAGIC, region->size, journal_offset, journal_count};
    return injector_write(injector, region->address, &header, sizeof header);
}

/* The kernel joins neighbouring regions into one mapping. */
void regions_find(const struct injector *injector, const struct memory_layout *layout,
                  struct region_list *out)
{
    vector_for_each (start, &layout->anonymous_code) {
        const uint64_t end = memory_layout_find(layout, *start)->end;
        struct region_header header;
        for (uint64_t at = *start; at < end && read_header(injector, at, &header);
             at += header.size)
            vector_push(out, {at, header.size, header.journal_count > 0});
    }
}

static uint64_t journal_offset(const struct patch *patch)
{
    return STUBS_OFFSET + patch->stubs.bytes.count;
}

uint64_t region_size_for(const struct patch *patch)
{
    return page_floor(journal_offset(patch) + patch->writes.count * sizeof(struct patch_write) +
                      page_size() - 1);
}

uint64_t region_detour(const struct region *region)
{
    return region->address + DETOUR_OFFSET;
}

uint64_t region_stubs(const struct region *region)
{
    return region->address + STUBS_OFFSET;
}

/* The addresses that a region for the code in `near` may take. */
static struct address_span reach_of(struct address_span near)
{
    return (struct address_span){near.end > STUB_REACH + LOWEST_ADDRESS
                                     ? page_floor(near.end - STUB_REACH) + page_size()
                                     : LOWEST_ADDRESS,
                                 MIN(page_floor(near.start + STUB_REACH), HIGHEST_USER_ADDRESS)};
}

/* Just below the module if possible. Above it, as far as may be from where a heap or the stack
 * grows. 0 if there is no room. */
static uint64_t choose_address(const struct memory_layout *layout, struct address_span near,
                               uint64_t size)
{
    const struct address_span reach = reach_of(near);
    uint64_t chosen = 0, previous_end = 0;
    vector_for_each (span, &layout->spans) {
        const uint64_t start = MAX(previous_end, reach.start), end = MIN(span->start, reach.end);
        previous_end = span->end;
        if (start + size > end)
            continue;
        if (end <= near.start)
            chosen = end - size;
        else if (!chosen && start >= near.end)
            return span->is_main_stack ? start : end - size;
    }
    return chosen;
}

static void note_mapped(struct memory_layout *layout, uint64_t start, uint64_t size)
{
    size_t at = layout->spans.count;
    vector_resize(&layout->spans, at + 1);
    for (; at && layout->spans.items[at - 1].start > start; at--)
        layout->spans.items[at] = layout->spans.items[at - 1];
    layout->spans.items[at] = (struct address_span){start, start + size};
}

/* Threads that still run may take the place first. */
static struct error *map_region(const struct injector *injector, struct memory_layout *layout,
                                struct address_span near, uint64_t size, uint64_t *address)
{
    for (int attempt = 1;; attempt++) {
        const struct system_call call = {
            SYS_mmap,
            {choose_address(layout, near, size), size, PROT_READ | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX}};
        if (!call.arguments[0])
            return error_new("there is no free memory within 2 GB of it");
        struct error *const error = injector_call(injector, "mmap", call, NULL, address);
        if (!error || error->errnum != EEXIST || attempt == PLACEMENT_ATTEMPTS)
            return error;
        error_destroy(error);
        memory_layout_read(injector->thread->tid, layout);
    }
}

struct error *regions_take(const struct injector *injector, struct memory_layout *layout,
                           struct region_list *regions, struct address_span near, uint64_t size,
                           size_t *index)
{
    const struct address_span reach = reach_of(near);
    struct region *best = NULL;
    struct region_header header;
    vector_for_each (region, regions)
        if (!region->is_in_use && region->size >= size && region->address >= reach.start &&
            region->address + region->size <= reach.end && (!best || region->size < best->size) &&
            read_header(injector, region->address, &header))
            best = region;
    if (!best) {
        uint64_t address = 0;
        TRY(map_region(injector, layout, near, size, &address));
        note_mapped(layout, address, size);
        vector_push(regions, {address, size});
        best = &vector_last(regions);
        write_header(injector, best, 0, 0);
    }
    best->is_in_use = true;
    *index = (size_t)(best - regions->items);
    return NULL;
}

void region_read_journal(const struct injector *injector, const struct region *region,
                         struct write_list *out)
{
    struct region_header header;
    out->count = 0;
    if (!read_header(injector, region->address, &header))
        return;
    vector_resize(out, header.journal_count);
    bool is_sound = injector_read(injector, region->address + header.journal_offset, out->items,
                                  out->count * sizeof *out->items);
    uint64_t end = 0;
    vector_for_each (write, out) {
        is_sound &= write->size <= LONGEST_PATCH && write->address >= end &&
                    write->address < HIGHEST_USER_ADDRESS;
        end = write->address + write->size;
    }
    if (!is_sound)
        out->count = 0;
}

void region_retire(const struct injector *injector, struct region *region)
{
    struct region_header header;
    if (read_header(injector, region->address, &header))
        write_header(injector, region, 0, 0);
    region->is_in_use = false;
}

enum pass { PASS_CHECK, PASS_APPLY, PASS_UNDO };

/* Does the writes of `step` among these in one transfer. */
static bool pass_over_run(const struct injector *injector, const struct patch_write *first,
                          const struct patch_write *last, enum pass pass, int step)
{
    const size_t size = last->address + last->size - first->address;
    AUTO_FREE uint8_t *code = memory_resize(NULL, size + 1, 1);
    if (!injector_read(injector, first->address, code, size))
        return false;
    for (const struct patch_write *write = first; write <= last; write++) {
        uint8_t *const bytes = code + (write->address - first->address);
        const bool is_expected =
            memcmp(bytes, pass == PASS_UNDO ? write->after : write->before, write->size) == 0;
        if (pass == PASS_CHECK && !is_expected)
            return false;
        if (write->step == step && is_expected)
            memcpy(bytes, pass == PASS_UNDO ? write->before : write->after, write->size);
    }
    return pass == PASS_CHECK || injector_write(injector, first->address, code, size);
}

/* A long transfer can be cut at a page's end if profkit is killed, so a write that crosses one is
 * done by itself. */
static bool crosses_page(const struct patch_write *write)
{
    return page_floor(write->address) != page_floor(write->address + write->size - 1);
}

static bool pass_over(const struct injector *injector, const struct write_list *writes,
                      enum pass pass, int step)
{
    const struct patch_write *first = NULL, *last = NULL;
    bool is_done = true;
    vector_for_each (write, writes) {
        if (pass != PASS_CHECK && write->step != step)
            continue;
        if (first && (write->address - last->address > page_size() || crosses_page(write) ||
                      crosses_page(last)))
            is_done &= pass_over_run(injector, TAKE(first), last, pass, step);
        first = first ?: write;
        last = write;
    }
    return (!first || pass_over_run(injector, first, last, pass, step)) && is_done;
}

struct error *region_fill(const struct injector *injector, const struct region *region,
                          const struct patch *patch)
{
    const struct stub_writer *const stubs = &patch->stubs;
    if (stubs->is_out_of_reach)
        return error_new("it is too large for a jump to reach across");
    if (!pass_over(injector, &patch->writes, PASS_CHECK, STEP_COUNT))
        return error_new("its code in memory differs from its file, as with breakpoints in it");
    if (!injector_write(injector, stubs->address, stubs->bytes.items, stubs->bytes.count) ||
        !injector_write(injector, region->address + journal_offset(patch), patch->writes.items,
                        patch->writes.count * sizeof *patch->writes.items) ||
        !write_header(injector, region, journal_offset(patch), patch->writes.count))
        return error_errno(errno, "cannot write to its memory");
    return NULL;
}

bool writes_apply(const struct injector *injector, const struct write_list *writes)
{
    for (int step = 0; step < STEP_COUNT; step++)
        if (!pass_over(injector, writes, PASS_APPLY, step))
            return false;
    return true;
}

void writes_undo(const struct injector *injector, const struct write_list *writes)
{
    for (int step = STEP_COUNT; step--;)
        pass_over(injector, writes, PASS_UNDO, step);
}
