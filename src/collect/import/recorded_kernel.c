#include "collect/import/recorded_kernel.h"

#include "base/file.h"
#include "base/text.h"
#include "collect/import/recorded_files.h"

enum { LARGEST_SYMBOL_LIST = 1 << 30 };

static void add_part(struct recorded_kernel *kernel, struct range_index *index, uint64_t start,
                     uint64_t end, const char *name)
{
    range_index_add(index, start, end, (uint32_t)kernel->part_names.count);
    vector_push(&kernel->part_names, profile_string(kernel->profile, name));
}

/* As the kernel knows it: "/lib/modules/.../nf-nat.ko.xz" and "[nf_nat]" are both "nf_nat". */
static char *module_name(const char *path)
{
    const char *const base = *path == '[' ? path + 1 : text_base_name(path);
    char *const name = string_format("%.*s", (int)strcspn(base, ".]"), base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

void recorded_kernel_map(struct recorded_kernel *kernel, const struct recorded_mapping *mapping)
{
    if (text_starts_with(mapping->path, PERF_KERNEL_PATH)) {
        kernel->anchor = profile_string(kernel->profile, mapping->path + strlen(PERF_KERNEL_PATH));
        kernel->anchor_address = mapping->file_offset;
        kernel->size = mapping->end - mapping->start;
        if (*mapping->build_id)
            kernel->build_id = profile_string(kernel->profile, mapping->build_id);
    } else {
        AUTO_FREE char *name = module_name(mapping->path);
        add_part(kernel, &kernel->modules, mapping->start, mapping->end, name);
    }
}

void recorded_kernel_add_symbol(struct recorded_kernel *kernel, struct cursor body)
{
    const uint64_t start = cursor_u64(&body), size = cursor_u32(&body);
    cursor_u16(&body); /* its kind */
    const bool is_removal = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    const char *const name = cursor_string(&body);
    if (*name && !is_removal)
        add_part(kernel, &kernel->generated, start, start + size, name);
}

static bool may_be_running_kernel(const struct recorded_kernel *kernel)
{
    AUTO_FREE char *own = kernel_build_id("");
    return *kernel->build_id ? recorded_files_is_same_build(kernel->build_id, own)
                             : !kernel->header->release || recorded_files_are_local(kernel->header);
}

static void load_perfs_copy(struct recorded_kernel *kernel)
{
    AUTO_FREE char *path = recorded_files_cached_path(kernel->build_id, "kallsyms");
    AUTO_FREE char *list = NULL;
    if (path)
        error_destroy(file_read(path, LARGEST_SYMBOL_LIST, &list, NULL));
    kernel_symbols_deinit(&kernel->symbols);
    kernel_symbols_parse(&kernel->symbols, list);
    kernel->is_cached = false;
}

/* The table keeps one name for an address, so the anchor's may be gone if it starts the code. */
static uint64_t anchor_in_symbols(const struct recorded_kernel *kernel)
{
    const struct kernel_symbols *const symbols = &kernel->symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        struct image_symbol symbol;
        const char *module = NULL;
        if (symbols->items[i].address >= symbols->text_start)
            break;
        if (kernel_symbols_find(symbols, symbols->items[i].address, &symbol, &module) &&
            text_equal(symbol.name, kernel->anchor))
            return symbol.address;
    }
    return symbols->text_start;
}

/* Returns what to say of frames that stay nameless. */
static const char *load_symbols(struct recorded_kernel *kernel)
{
    kernel->build_id = kernel->build_id ?: perf_header_build_id(kernel->header, PERF_KERNEL_PATH);
    if (!kernel->anchor_address)
        return "the recording does not say where the kernel was loaded. Record as root";
    const bool is_running = may_be_running_kernel(kernel);
    if (is_running)
        kernel->is_cached = kernel_symbols_load(&kernel->symbols);
    if (!kernel->symbols.text_end)
        load_perfs_copy(kernel);
    if (!kernel->symbols.text_end && is_running)
        return "/proc/kallsyms hides its addresses from this user. Run as root";
    if (!kernel->symbols.text_end)
        return "it is not the kernel that runs here. Unpack the output of `perf archive` in "
               "~/.debug";
    /* A file that is cut short has only the size of the code to know its kernel by. */
    if (!*kernel->build_id && !kernel->header->release &&
        kernel->symbols.text_end - anchor_in_symbols(kernel) != kernel->size) {
        kernel_symbols_deinit(&kernel->symbols);
        kernel->is_cached = false;
        return "the recording does not say which kernel it was";
    }
    kernel->shift = anchor_in_symbols(kernel) - kernel->anchor_address;
    return "the kernel's list of symbols does not have that code, or has it elsewhere by now";
}

uint32_t recorded_kernel_locate(struct recorded_kernel *kernel, uint64_t address,
                                enum address_kind kind)
{
    if (!kernel->code)
        kernel->code =
            symbolizer_unreadable(kernel->symbolizer, "[kernel]", 0, load_symbols(kernel));
    const size_t next = kernel->profile->locations.count;
    const uint32_t location = symbolizer_locate(kernel->symbolizer, kernel->code, address, kind);
    if (location == next)
        vector_push(&kernel->frames, {address - (kind == ADDRESS_RETURN), location});
    return location;
}

static void set_name(struct profile *profile, uint32_t location, const char *name, uint64_t start)
{
    const uint32_t mapping = profile->locations.items[location].mapping;
    const struct profile_function function = {
        name, name, .mapping = mapping, .start = start - profile->mappings.items[mapping].bias};
    profile_set_lines(profile, location,
                      &(struct profile_line){profile_intern_function(profile, &function)}, 1);
}

static uint32_t module_mapping(struct recorded_kernel *kernel, struct map *mappings,
                               const struct indexed_range *range)
{
    struct map_entry *const known = map_insert(mappings, range->value);
    if (!known->value) {
        AUTO_FREE char *path = string_format("[%s]", kernel->part_names.items[range->value]);
        const struct profile_mapping mapping = {
            MAPPING_KERNEL,        path,
            .start = range->start, .limit = range->end,
            .bias = range->start,  .text_size = range->end - range->start};
        known->value = profile_add_mapping(kernel->profile, &mapping);
    }
    return (uint32_t)known->value;
}

/* Modules move apart from the kernel, so one has names only while it is where it was. */
static void name_in_module(struct recorded_kernel *kernel, const struct kernel_frame *frame,
                           const struct indexed_range *range)
{
    if (kernel->is_cached) {
        kernel->is_cached = false;
        kernel_symbols_deinit(&kernel->symbols);
        kernel_symbols_load_all(&kernel->symbols);
    }
    struct image_symbol symbol;
    const char *module = NULL;
    if (!kernel->shift && kernel_symbols_find(&kernel->symbols, frame->address, &symbol, &module) &&
        text_equal(module, kernel->part_names.items[range->value]))
        set_name(kernel->profile, frame->location, symbol.name, symbol.address);
}

static void describe_mapping(const struct recorded_kernel *kernel, struct profile_mapping *mapping)
{
    mapping->kind = MAPPING_KERNEL;
    mapping->build_id = profile_string(kernel->profile, kernel->build_id);
    mapping->start = mapping->bias = kernel->anchor_address;
    mapping->text_size = kernel->symbols.text_end - kernel->symbols.text_start;
    mapping->limit = mapping->start + mapping->text_size;
}

void recorded_kernel_name_frames(struct recorded_kernel *kernel)
{
    if (!kernel->frames.count)
        return;
    struct profile *const profile = kernel->profile;
    const uint32_t own = profile->locations.items[kernel->frames.items[0].location].mapping;
    describe_mapping(kernel, &profile->mappings.items[own]);
    range_index_seal(&kernel->modules);
    range_index_seal(&kernel->generated);
    CLEANUP(map_deinit) struct map mappings = {0};
    vector_for_each (frame, &kernel->frames) {
        const uint64_t shifted = frame->address + kernel->shift;
        const struct indexed_range *range = NULL;
        struct image_symbol symbol;
        const char *module = NULL;
        if (shifted >= kernel->symbols.text_start && shifted < kernel->symbols.text_end) {
            if (kernel_symbols_find(&kernel->symbols, shifted, &symbol, &module))
                set_name(profile, frame->location, symbol.name, symbol.address - kernel->shift);
        } else if ((range = range_index_find(&kernel->generated, frame->address))) {
            set_name(profile, frame->location, kernel->part_names.items[range->value],
                     range->start);
        } else if ((range = range_index_find(&kernel->modules, frame->address))) {
            profile->locations.items[frame->location].mapping =
                module_mapping(kernel, &mappings, range);
            name_in_module(kernel, frame, range);
        }
    }
}

void recorded_kernel_deinit(struct recorded_kernel *kernel)
{
    range_index_deinit(&kernel->modules);
    range_index_deinit(&kernel->generated);
    vector_deinit(&kernel->part_names);
    vector_deinit(&kernel->frames);
    kernel_symbols_deinit(&kernel->symbols);
}
