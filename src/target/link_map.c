#include "target/link_map.h"

#include "base/file.h"
#include "base/text.h"
#include "image/symbols.h"
#include "target/memory.h"

#include <fcntl.h>
#include <link.h>

enum { MOST_OBJECTS = 1 << 16, MOST_AUXILIARY_ENTRIES = 64 };

static const struct module *module_with_image(const struct address_space *space, uint64_t address)
{
    vector_for_each (module, &space->modules) {
        const struct image_info *const info =
            module->file && module->file->image ? image_info(module->file->image) : NULL;
        if (info && address - module->bias - info->start < info->end - info->start)
            return module;
    }
    return NULL;
}

struct program_objects link_map_program(pid_t tid, const struct address_space *space)
{
    Elf64_auxv_t entries[MOST_AUXILIARY_ENTRIES] = {0};
    struct program_objects program = {0};
    AUTO_CLOSE int fd = proc_open(tid, "auxv", O_RDONLY);
    const ssize_t size = read(fd, entries, sizeof entries);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries; i++) {
        if (entries[i].a_type == AT_ENTRY)
            program.executable = module_with_image(space, entries[i].a_un.a_val);
        else if (entries[i].a_type == AT_BASE && entries[i].a_un.a_val)
            program.loader = module_with_image(space, entries[i].a_un.a_val);
    }
    program.loader = program.loader ?: program.executable;
    return program;
}

static uint64_t address_of(struct image_symbols symbols, const char *name)
{
    for (size_t i = 0; i < symbols.count; i++)
        if (text_equal(symbols.items[i].name, name))
            return symbols.items[i].address;
    return 0;
}

uint64_t link_map_hook(struct image *loader)
{
    return address_of(image_functions(loader), "_dl_debug_state");
}

static uint64_t find_debug_record(pid_t tid, struct program_objects program)
{
    const uint64_t slot = image_debug_slot(program.executable->file->image);
    uint64_t address = 0;
    if (slot)
        target_read(tid, program.executable->bias + slot, &address, sizeof address);
    if (address)
        return address;
    address = address_of(image_variables(program.loader->file->image), "_r_debug");
    return address ? program.loader->bias + address : 0;
}

bool link_map_read(pid_t tid, struct program_objects program, struct address_list *biases)
{
    struct r_debug debug;
    if (target_read(tid, find_debug_record(tid, program), &debug, sizeof debug) != sizeof debug)
        return false;
    struct link_map object = {.l_next = debug.r_map};
    while (object.l_next && biases->count < MOST_OBJECTS &&
           target_read(tid, (uintptr_t)object.l_next, &object, sizeof object) == sizeof object)
        vector_push(biases, object.l_addr);
    return debug.r_state == RT_CONSISTENT;
}
