#include "collect/image_rules.h"

#include "base/text.h"
#include "image/symbols.h"

static struct code_position code_at(void *context, uint64_t address)
{
    const struct cfi_reader *const cfi = context;
    const struct image_info *const info = image_info(cfi->image);
    for (size_t i = 0; info->is_native && i < info->segment_count; i++) {
        const struct image_segment *const segment = &info->segments[i];
        if (address - segment->address >= segment->file_size)
            continue;
        struct code_position code = {.at = address - segment->address};
        code.bytes = image_bytes_at(cfi->image, segment->address, &code.size);
        if (code.bytes && code.at < code.size)
            return code;
    }
    return (struct code_position){0};
}

static bool row_at(void *context, uint64_t address, struct cfi_row *out)
{
    return cfi_reader_row(context, address, DWARF_REGISTER_COUNT, out);
}

static bool function_at(void *context, uint64_t address, struct image_symbol *out)
{
    const struct cfi_reader *const cfi = context;
    return image_function_promptly(cfi->image, address, out);
}

/* Some linkers give every library an entry, and musl's loader has no soname. */
static bool is_loader(struct image *image)
{
    const struct image_info *const info = image_info(image);
    if (text_starts_with(info->soname, "ld-"))
        return true;
    if (info->is_executable || !info->entry || *info->interpreter ||
        (*info->soname && !text_starts_with(info->soname, "libc.")))
        return false;
    const struct image_symbols functions = image_functions(image);
    vector_for_each (function, &functions)
        if (text_equal(function->name, "__libc_start_main"))
            return true;
    return false;
}

static bool is_go(struct image *image)
{
    struct image_section section;
    return image_find_section(image, ".go.buildinfo", &section) ||
           image_find_section(image, ".gopclntab", &section);
}

struct image_rules *image_rules_create(struct image *image)
{
    struct image_rules *const rules = memory_zeroed(1, sizeof *rules);
    cfi_reader_init(&rules->cfi, image);
    const struct image_info *const info = image_info(image);
    struct module_tables module = {
        code_at,
        row_at,
        function_at,
        &rules->cfi,
        .is_loader = is_loader(image),
        .has_c_library =
            text_starts_with(info->soname, "libc.") || (info->is_executable && !*info->interpreter),
        .is_go = is_go(image),
        .is_libnode = text_starts_with(info->soname, "libnode."),
        .is_greenlet = text_starts_with(info->name, "_greenlet."),
    };
    module.entry = info->is_executable || module.is_loader ? info->entry : 0;
    rules->table = rule_table_create(&module);
    return rules;
}

void image_rules_destroy(struct image_rules *rules)
{
    if (!rules)
        return;
    rule_table_destroy(rules->table);
    cfi_reader_deinit(&rules->cfi);
    free(rules);
}
