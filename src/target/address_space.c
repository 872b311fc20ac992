#include "target/address_space.h"

#include "base/hash.h"
#include "base/text.h"
#include "target/memory.h"
#include "target/text_copy.h"

#include <unistd.h>

bool module_is_still_mapped(const struct module *module, pid_t tid)
{
    const struct mapped_file *const file = module->file;
    for (size_t i = 0; file && i < file->mark_count; i++) {
        const struct file_mark *const mark = &file->marks[i];
        uint8_t found[LARGEST_MARK];
        if (target_read(tid, mark->address + module->bias, found, mark->size) != mark->size ||
            hash_bytes(found, mark->size) != mark->hash)
            return false;
    }
    return !file || !mapped_file_was_rewritten(file, tid, module->start, module->end);
}

/* The index of the first module that ends after `address`. */
static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->modules.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (space->modules.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct module *address_space_find(const struct address_space *space, uint64_t address)
{
    const size_t at = first_ending_after(space, address);
    if (at == space->modules.count || space->modules.items[at].start > address)
        return NULL;
    return &space->modules.items[at];
}

static void count_users(const struct module *modules, size_t count, int change)
{
    for (size_t i = 0; i < count; i++)
        if (modules[i].file)
            modules[i].file->users += (unsigned)change;
}

static void insert(struct address_space *space, struct module module)
{
    const size_t old_count = space->modules.count;
    const size_t first = first_ending_after(space, module.start);
    size_t after = first;
    while (after < old_count && space->modules.items[after].start < module.end)
        after++;

    /* What sticks out at either end of the covered modules stays. */
    struct module pieces[3];
    size_t count = 0;
    if (first < after && space->modules.items[first].start < module.start) {
        pieces[count] = space->modules.items[first];
        pieces[count++].end = module.start;
    }
    pieces[count++] = module;
    if (first < after && space->modules.items[after - 1].end > module.end) {
        pieces[count] = space->modules.items[after - 1];
        pieces[count++].start = module.end;
    }

    vector_reserve(&space->modules, old_count + count);
    struct module *const items = space->modules.items;
    count_users(items + first, after - first, -1);
    count_users(pieces, count, 1);
    memmove(items + first + count, items + after, (old_count - after) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    space->modules.count = old_count - (after - first) + count;
    space->changes++;
}

void address_space_insert(struct address_space *space, const struct proc_mapping *mapping,
                          struct mapped_file *file)
{
    struct module module = {mapping->start, mapping->end, 0, file};
    if (file &&
        !(file->image && image_bias(file->image, module.start, mapping->file_offset, &module.bias)))
        module.bias = module.start - mapping->file_offset;
    if (module.start < module.end)
        insert(space, module);
}

static bool has_image(const struct mapped_file *file)
{
    return file && file->image;
}

static bool find_copy(struct mapped_file *file, uint64_t bias, pid_t pid,
                      const struct proc_mapping *mapping, struct module *out)
{
    *out = (struct module){.bias = bias, .file = file, .is_copy = true};
    return text_copy_find(file->image, bias, pid, mapping, &out->start, &out->end);
}

/* Nothing tells of an unloaded library, and a JIT may be given its addresses. */
static bool find_copy_of_covered(const struct address_space *space, pid_t pid,
                                 const struct proc_mapping *mapping, struct module *out)
{
    for (size_t i = first_ending_after(space, mapping->start);
         i < space->modules.count && space->modules.items[i].start < mapping->end; i++) {
        const struct module *const covered = &space->modules.items[i];
        if (has_image(covered->file) &&
            (image_info(covered->file->image)->is_executable ||
             module_is_still_mapped(covered, pid)) &&
            find_copy(covered->file, covered->bias, pid, mapping, out))
            return true;
    }
    return false;
}

void address_space_map(struct address_space *space, struct file_cache *files, pid_t pid,
                       const struct proc_mapping *mapping)
{
    struct mapped_file *const file = file_cache_open(files, pid, mapping);
    struct module copy;
    const bool is_copy = !has_image(file) && find_copy_of_covered(space, pid, mapping, &copy);
    address_space_insert(space, mapping, file);
    if (is_copy)
        insert(space, copy);
}

/* Where code was replaced, the later segments of its file are still mapped, and tell the bias.
 * `above` and `below` are the nearest mappings of files around `mapping`. */
static bool find_copy_below(struct file_cache *files, pid_t pid, const struct proc_mapping *mapping,
                            const struct proc_mapping *above, const struct proc_mapping *below,
                            struct module *out)
{
    struct mapped_file *const file = above->is_shared ? NULL : file_cache_open(files, pid, above);
    if (!has_image(file))
        return false;
    const struct image_info *const info = image_info(file->image);
    /* Several segments may begin in one page of the file, so its start can pass for its data. */
    const bool is_start_of_file = !above->file_offset && above->inode != below->inode &&
                                  info->segment_count &&
                                  above->is_executable == info->segments[0].is_executable;
    for (size_t i = 0; !is_start_of_file && i < info->segment_count; i++) {
        const struct image_segment *const segment = &info->segments[i];
        const uint64_t bias =
            above->start - above->file_offset + segment->file_offset - segment->address;
        if (above->file_offset + (uint64_t)getpagesize() > segment->file_offset &&
            above->file_offset < segment->file_offset + segment->file_size &&
            segment->address >= info->text_start &&
            (above->is_executable || !segment->is_executable) &&
            find_copy(file, bias, pid, mapping, out))
            return true;
    }
    return false;
}

/* The file of a mapping that `space` already holds; asking the file system again is slow. */
static struct mapped_file *unchanged_file(const struct address_space *space, pid_t pid,
                                          const struct proc_mapping *mapping)
{
    const struct module *const known = address_space_find(space, mapping->start);
    if (!known || !known->file || known->start != mapping->start || known->end != mapping->end)
        return NULL;
    const bool is_same =
        known->file->inode == mapping->inode && known->file->device == mapping->device &&
        text_equal(known->file->path, mapping->path) && module_is_still_mapped(known, pid);
    return is_same ? known->file : NULL;
}

bool address_space_parse(struct address_space *space, struct file_cache *files, pid_t id,
                         char *maps)
{
    struct address_space loaded = {.is_polled = space->is_polled, .changes = space->changes};
    AUTO_VECTOR(struct proc_mapping) nameless = {0}; /* since the latest mapping of a file */
    struct proc_mapping mapping;
    struct proc_mapping below = {0};
    struct module copy;
    for (char *at = maps; at && proc_next_mapping(&at, &mapping);) {
        struct mapped_file *file = NULL;
        if (mapping.is_executable) {
            file = unchanged_file(space, id, &mapping) ?: file_cache_open(files, id, &mapping);
            address_space_insert(&loaded, &mapping, file);
        }
        if (mapping.is_executable && !has_image(file)) {
            vector_push(&nameless, mapping);
        } else if (mapping.inode) {
            while (nameless.count && find_copy_below(files, id, &nameless.items[--nameless.count],
                                                     &mapping, &below, &copy))
                insert(&loaded, copy);
            nameless.count = 0;
            below = mapping;
        }
    }
    if (!loaded.modules.count)
        return false;
    address_space_deinit(space);
    *space = loaded;
    return true;
}

bool address_space_load(struct address_space *space, struct file_cache *files, pid_t id)
{
    AUTO_FREE char *maps = proc_read(id, "maps");
    return address_space_parse(space, files, id, maps);
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    address_space_deinit(to);
    vector_for_each (module, &from->modules)
        vector_push(&to->modules, *module);
    count_users(to->modules.items, to->modules.count, 1);
}

void address_space_deinit(struct address_space *space)
{
    count_users(space->modules.items, space->modules.count, -1);
    vector_deinit(&space->modules);
    space->changes++;
}

bool module_holds(const struct module *module, uint64_t address)
{
    const struct image_info *const info =
        module->file && module->file->image ? image_info(module->file->image) : NULL;
    for (size_t i = 0; info && i < info->segment_count; i++)
        if (address - module->bias - info->segments[i].address < info->segments[i].memory_size)
            return true;
    return false;
}
