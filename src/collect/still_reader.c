#include "collect/still_reader.h"

#include "base/cursor.h"
#include "target/memory.h"

#include <unistd.h>

enum {
    FIRST_WINDOW = 8 << 10,
    LARGEST_FIRST_WINDOW = 32 << 10,
    LARGEST_WINDOW = 256 << 10,
    MOST_USUAL_MODULES = 6,
    MOST_RANGES = MOST_USUAL_MODULES * MOST_MARKS + 1,
    HABITS = 512,
};

/* What the latest walk of a thread needed. It only steers the reading, so it may be out of date. */
struct habit {
    pid_t tid;
    uint64_t stack_end;
    size_t module_count;
    uint64_t module_starts[MOST_USUAL_MODULES];
};

struct still_reader {
    struct unwind_memory window;
    const struct thread *thread;
    struct habit *habit;
    size_t next_size;
    VECTOR(const struct module *) marked; /* whose marks were found in the first read */
    VECTOR(const struct module *) walked;
    struct habit habits[HABITS];
    uint8_t buffer[LARGEST_WINDOW];
};

struct still_reader *still_reader_create(void)
{
    return memory_zeroed(1, sizeof(struct still_reader));
}

void still_reader_destroy(struct still_reader *reader)
{
    vector_deinit(&reader->marked);
    vector_deinit(&reader->walked);
    free(reader);
}

/* Most stacks are short, and each page costs; a deep one is read in growing pieces. */
static struct iovec next_range(struct still_reader *reader, uint64_t address)
{
    const uint64_t page = (uint64_t)getpagesize();
    const uint64_t start = address - MIN(address % page, RED_ZONE_SIZE);
    /* It ends with a page, unless pages are larger than half of it. */
    const size_t excess = start % MIN(page, reader->next_size / 2);
    const struct iovec range = {(void *)start, reader->next_size - excess};
    reader->next_size = MIN(reader->next_size * 4, LARGEST_WINDOW);
    return range;
}

static void move_window(struct unwind_memory *window, uint64_t address)
{
    struct still_reader *const reader = (struct still_reader *)window;
    const struct iovec range = next_range(reader, address);
    window->address = (uintptr_t)range.iov_base;
    window->bytes = reader->buffer;
    window->size = target_read_ranges(reader->thread->tid, &range, 1, reader->buffer);
}

static struct iovec first_range(struct still_reader *reader, uint64_t sp)
{
    const uint64_t usual_end = reader->habit->stack_end;
    reader->next_size = FIRST_WINDOW;
    struct iovec range = next_range(reader, sp);
    if (usual_end - sp < LARGEST_FIRST_WINDOW)
        range.iov_len = usual_end - (uintptr_t)range.iov_base;
    return range;
}

/* Adds the marks of the modules that the thread was last seen in. */
static size_t add_usual_marks(struct still_reader *reader, struct iovec *ranges)
{
    const struct address_space *const space = &reader->thread->process->space;
    size_t count = 0;
    for (size_t i = 0; space->is_polled && i < reader->habit->module_count; i++) {
        const struct module *const module =
            address_space_find(space, reader->habit->module_starts[i]);
        if (!module || !module->file)
            continue;
        vector_push(&reader->marked, module);
        for (const struct file_mark *mark = module->file->marks;
             mark < module->file->marks + module->file->mark_count; mark++)
            ranges[count++] = (struct iovec){(void *)(mark->address + module->bias), mark->size};
    }
    return count;
}

/* Steps over the marks at the start of what was read. */
static bool take_marks(const struct still_reader *reader, struct cursor *read)
{
    bool are_equal = true;
    vector_for_each (module, &reader->marked) {
        const struct mapped_file *const file = (*module)->file;
        for (size_t i = 0; i < file->mark_count; i++) {
            const uint8_t *const found = cursor_bytes(read, file->marks[i].size);
            are_equal &= found && hash_bytes(found, file->marks[i].size) == file->marks[i].hash;
        }
    }
    return are_equal;
}

struct unwind_memory *still_reader_open(struct still_reader *reader, const struct thread *thread,
                                        uint64_t sp)
{
    /* The window still tells how far the walk before this one went. */
    if (reader->habit)
        reader->habit->stack_end = reader->window.highest_read + sizeof sp;
    reader->thread = thread;
    reader->habit = &reader->habits[(uint32_t)thread->tid % HABITS];
    if (reader->habit->tid != thread->tid)
        *reader->habit = (struct habit){thread->tid};
    reader->marked.count = 0;
    struct iovec ranges[MOST_RANGES];
    const size_t marks = add_usual_marks(reader, ranges);
    ranges[marks] = first_range(reader, sp);
    struct cursor read = cursor_over(
        reader->buffer, target_read_ranges(thread->tid, ranges, marks + 1, reader->buffer));
    if (!take_marks(reader, &read))
        reader->marked.count = 0;
    reader->window = (struct unwind_memory){(uintptr_t)ranges[marks].iov_base, read.at,
                                            read.failed ? 0 : read.left, move_window};
    return &reader->window;
}

static bool is_among(const struct module *module, const struct module *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == module)
            return true;
    return false;
}

bool still_reader_confirm(struct still_reader *reader, const struct unwind_frame *frames,
                          size_t count)
{
    struct habit *const habit = reader->habit;
    const pid_t tid = reader->thread->tid;
    reader->walked.count = habit->module_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct module *const module = frames[i].tag;
        if (!module || !module->file || !module->file->mark_count ||
            is_among(module, reader->walked.items, reader->walked.count))
            continue;
        vector_push(&reader->walked, module);
        if (habit->module_count < MOST_USUAL_MODULES)
            habit->module_starts[habit->module_count++] = module->start;
        if (is_among(module, reader->marked.items, reader->marked.count)
                ? mapped_file_was_rewritten(module->file, tid, module->start, module->end)
                : !module_is_still_mapped(module, tid))
            return false;
    }
    return true;
}
