#include "target/address_space.h"

#include "base/text.h"
#include "target/memory.h"

enum { BUILD_ID_BYTES_COMPARED = 16, CODE_BYTES_COMPARED = 512 };

bool module_is_still_mapped(const struct module *module, pid_t tid)
{
    const struct image *const image = module->file ? module->file->image : NULL;
    if (!image || !module->file->inode)
        return true;
    const struct image_info *const info = image_info(image);
    /* The C library goes only with an exec, which the program's own module shows. */
    if (text_starts_with(info->soname, "libc.so"))
        return true;
    const uint64_t address = info->build_id_address ?: info->text_start;
    size_t size = 0;
    const uint8_t *const expected = image_bytes_at(image, address, &size);
    size = MIN(size, info->build_id_address ? BUILD_ID_BYTES_COMPARED : CODE_BYTES_COMPARED);
    uint8_t found[CODE_BYTES_COMPARED];
    return !expected || (target_read(tid, address + module->bias, found, size) == size &&
                         memcmp(found, expected, size) == 0);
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
}

static void insert_mapping(struct address_space *space, const struct proc_mapping *mapping,
                           struct mapped_file *file)
{
    struct module module = {mapping->start, mapping->end, 0, file};
    if (file &&
        !(file->image && image_bias(file->image, module.start, mapping->file_offset, &module.bias)))
        module.bias = module.start - mapping->file_offset;
    if (module.start < module.end)
        insert(space, module);
}

void address_space_map(struct address_space *space, struct file_cache *files, pid_t pid,
                       const struct proc_mapping *mapping)
{
    insert_mapping(space, mapping, file_cache_open(files, pid, mapping));
}

/* The file of a mapping that `space` already holds; asking the file system again is slow. */
static struct mapped_file *unchanged_file(const struct address_space *space,
                                          const struct proc_mapping *mapping)
{
    const struct module *const known = address_space_find(space, mapping->start);
    if (!known || !known->file || known->start != mapping->start || known->end != mapping->end)
        return NULL;
    const bool is_same = known->file->inode == mapping->inode &&
                         known->file->device == mapping->device &&
                         text_equal(known->file->path, mapping->path);
    return is_same ? known->file : NULL;
}

bool address_space_load(struct address_space *space, struct file_cache *files, pid_t id)
{
    AUTO_FREE char *maps = proc_read(id, "maps");
    struct address_space loaded = {.is_polled = space->is_polled};
    struct proc_mapping mapping;
    for (char *at = maps; at && proc_next_mapping(&at, &mapping);)
        if (mapping.is_executable)
            insert_mapping(&loaded, &mapping,
                           unchanged_file(space, &mapping) ?: file_cache_open(files, id, &mapping));
    if (!loaded.modules.count)
        return false;
    address_space_deinit(space);
    *space = loaded;
    return true;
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
}
