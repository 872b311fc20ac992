#include "symbolize/symbolizer.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "image/symbols.h"
#include "profile/scripts.h"
#include "symbolize/code.h"
#include "symbolize/debug_server.h"

#include <sys/stat.h>

/* `cp` overwrites a plug-in or a test program in place; package managers never do. Small files
 * outside the system's directories are therefore copied as soon as they are seen. */
enum { LARGEST_PRESERVED_FILE = 2 << 20, PRESERVED_BYTES = 16 << 20 };

/* A slice of time doubles in length after so many locations, which bounds a long run's memory. */
enum { TIMED_LOCATIONS_TO_DOUBLE = 1 << 15, MOST_DOUBLINGS = 24 };
static const uint64_t FIRST_SLICE_NS = NS_PER_MS, DAEMONS_FIRST_SLICE_NS = 16 * NS_PER_MS;

struct substitute {
    char *old;
    struct image *image;
    bool was_used;
};

struct temporary_directory {
    dev_t device;
    ino_t inode;
    int fd;
};

struct symbolizer {
    struct profile *profile;
    bool read_at_once;
    struct naming naming;
    VECTOR(struct substitute) substitutes;
    VECTOR(struct code) codes;                    /* the first is for addresses in no mapping */
    struct map by_key;                            /* an interned description -> code */
    struct map script_mappings, script_locations; /* by interned name; by function and line */
    size_t codes_read;                            /* ahead of time */
    uint32_t kernel;
    VECTOR(struct temporary_directory) directories;
    size_t preserved_bytes, timed_locations;
    struct debug_server server;
};

struct error *symbolizer_create(struct profile *profile, const struct symbolizer_options *options,
                                struct symbolizer **out)
{
    struct symbolizer *const symbolizer = memory_zeroed(1, sizeof *symbolizer);
    *symbolizer = (struct symbolizer){profile, options->read_at_once};
    symbolizer->naming = (struct naming){profile, .lock = PTHREAD_MUTEX_INITIALIZER,
                                         .skip_lines = options->skip_lines,
                                         .trims_images = options->trim_as_it_goes};
    vector_push(&symbolizer->codes, {CODE_UNMAPPED});
    for (size_t i = 0; i < options->substitution_count; i++) {
        const struct substitution *const given = &options->substitutions[i];
        struct substitute substitute = {0};
        struct error *const error = image_open(given->new, &substitute.image);
        if (error) {
            symbolizer_destroy(symbolizer);
            return error_wrap(error, "cannot take the symbols of %s from it", given->old);
        }
        substitute.old = strchr(given->old, '/') ? realpath(given->old, NULL) : NULL;
        substitute.old = substitute.old ?: string_copy(given->old);
        vector_push(&symbolizer->substitutes, substitute);
    }
    *out = symbolizer;
    return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    vector_for_each (code, &symbolizer->codes) {
        map_deinit(&code->locations[ADDRESS_SAMPLED]);
        map_deinit(&code->locations[ADDRESS_RETURN]);
        vector_deinit(&code->pending);
        code_end_time_slice(code);
        vector_deinit(&code->seen);
        if (code->kind == CODE_JIT)
            file_close(&code->dump);
        free(code->problem);
        image_release(code->image);
        image_release(code->original);
    }
    vector_for_each (substitute, &symbolizer->substitutes) {
        free(substitute->old);
        image_release(substitute->image);
    }
    vector_for_each (directory, &symbolizer->directories)
        close(directory->fd);
    vector_deinit(&symbolizer->codes);
    vector_deinit(&symbolizer->substitutes);
    vector_deinit(&symbolizer->directories);
    map_deinit(&symbolizer->by_key);
    map_deinit(&symbolizer->script_mappings);
    map_deinit(&symbolizer->script_locations);
    map_deinit(&symbolizer->naming.kernel_modules);
    debug_server_deinit(&symbolizer->server);
    free(symbolizer);
}

/* The place that holds the id of the code with this description; 0 there if it is new. */
PRINTF_LIKE(2) static uint64_t *find_code(struct symbolizer *symbolizer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *key = string_vformat(format, arguments);
    va_end(arguments);
    return &map_insert(&symbolizer->by_key, (uintptr_t)profile_string(symbolizer->profile, key))
                ->value;
}

static uint32_t add_code(struct symbolizer *symbolizer, struct code code,
                         const struct profile_mapping *mapping)
{
    code.mapping = profile_add_mapping(symbolizer->profile, mapping);
    code.bias = mapping->bias;
    vector_push(&symbolizer->codes, code);
    return (uint32_t)symbolizer->codes.count - 1;
}

static struct image *choose_names(struct symbolizer *symbolizer, struct image *image)
{
    const struct image_info *const info = image_info(image);
    vector_for_each (substitute, &symbolizer->substitutes) {
        if (!text_equal(substitute->old, info->path) && !text_equal(substitute->old, info->name) &&
            !(*info->soname && text_equal(substitute->old, info->soname)))
            continue;
        substitute->was_used = true;
        const struct image_info *const other = image_info(substitute->image);
        if (!text_equal(other->build_id, info->build_id))
            profile_warn(symbolizer->profile,
                         "The build ids of %s and its substitute %s differ: names may be wrong.",
                         info->path, other->path);
        return substitute->image;
    }
    return image;
}

static void secure_names(struct symbolizer *symbolizer, struct image *image)
{
    const char *const path = image_info(image)->path;
    if (!symbolizer->naming.trims_images && !text_starts_with(path, "/usr/") &&
        !text_starts_with(path, "/lib"))
        symbolizer->preserved_bytes += image_preserve(
            image, MIN(LARGEST_PRESERVED_FILE, PRESERVED_BYTES - symbolizer->preserved_bytes));
}

void symbolizer_read_ahead(struct symbolizer *symbolizer)
{
    while (symbolizer->read_at_once && symbolizer->codes_read < symbolizer->codes.count) {
        const struct code *const code = &symbolizer->codes.items[symbolizer->codes_read++];
        if (code->kind == CODE_IMAGE)
            image_load_functions(code->image);
    }
}

static struct profile_mapping describe_image(const struct image_info *info, uint64_t bias)
{
    return (struct profile_mapping){
        .kind = info->is_executable ? MAPPING_EXECUTABLE : MAPPING_LIBRARY,
        .path = info->path,
        .build_id = info->build_id,
        .start = info->start + bias,
        .limit = info->end + bias,
        .file_offset = info->segment_count ? info->segments[0].file_offset -
                                                 (info->segments[0].address - info->start)
                                           : 0,
        .bias = bias,
        .text_start = info->text_start,
        .text_size = info->text_size,
        .modified = info->modified,
    };
}

uint32_t symbolizer_image(struct symbolizer *symbolizer, struct image *image, uint64_t bias)
{
    const struct image_info *const info = image_info(image);
    uint64_t *const id = *info->build_id ? find_code(symbolizer, "build %s", info->build_id)
                                         : find_code(symbolizer, "image %p", (void *)image);
    if (!*id) {
        const struct profile_mapping mapping = describe_image(info, bias);
        const struct code code = {CODE_IMAGE, .original = image_retain(image),
                                  .image = image_retain(choose_names(symbolizer, image))};
        secure_names(symbolizer, code.image);
        *id = add_code(symbolizer, code, &mapping);
    }
    return (uint32_t)*id;
}

uint32_t symbolizer_unreadable(struct symbolizer *symbolizer, const char *path, uint64_t bias,
                               const char *reason)
{
    uint64_t *const id = find_code(symbolizer, "unreadable %s", path);
    if (!*id)
        *id = add_code(
            symbolizer,
            (struct code){CODE_UNREADABLE, .problem = string_copy(reason ?: "it cannot be read")},
            &(struct profile_mapping){MAPPING_LIBRARY, path, .start = bias, .limit = bias,
                                      .bias = bias});
    return (uint32_t)*id;
}

uint32_t symbolizer_kernel(struct symbolizer *symbolizer)
{
    if (!symbolizer->kernel)
        symbolizer->kernel =
            add_code(symbolizer, (struct code){CODE_KERNEL},
                     &(struct profile_mapping){MAPPING_KERNEL, "[kernel]",
                                               .start = UINT64_C(1) << 63, .limit = UINT64_MAX});
    return symbolizer->kernel;
}

/* Processes that see the same /tmp share one descriptor. */
static int temporary_directory_of(struct symbolizer *symbolizer, const struct jit_process *process)
{
    AUTO_CLOSE int fd = jit_map_open_directory(process);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return -1;
    vector_for_each (directory, &symbolizer->directories)
        if (directory->device == status.st_dev && directory->inode == status.st_ino)
            return directory->fd;
    vector_push(&symbolizer->directories, {status.st_dev, status.st_ino, fd});
    fd = -1;
    return vector_last(&symbolizer->directories).fd;
}

uint32_t symbolizer_jit(struct symbolizer *symbolizer, const struct jit_process *process,
                        uint64_t instance)
{
    uint64_t *const id = find_code(symbolizer, "jit %d %ju", process->pid, (uintmax_t)instance);
    if (!*id)
        *id = add_code(symbolizer,
                       (struct code){CODE_JIT, .process = *process,
                                     .directory = temporary_directory_of(symbolizer, process),
                                     .dump = -1},
                       &(struct profile_mapping){MAPPING_JIT, GENERATED_CODE_IMAGE});
    return (uint32_t)*id;
}

void symbolizer_set_jit_dump(struct symbolizer *symbolizer, uint32_t id, int fd)
{
    file_close(&symbolizer->codes.items[id].dump);
    symbolizer->codes.items[id].dump = fd;
}

static uint32_t add_pending(struct profile *profile, struct code *code, uint64_t address,
                            enum address_kind kind)
{
    const uint32_t location = profile_add_location(profile, code->mapping, address + code->bias);
    vector_push(&code->pending,
                {.address = address - (kind == ADDRESS_RETURN), .location = location});
    return location;
}

uint32_t symbolizer_locate(struct symbolizer *symbolizer, uint32_t id, uint64_t address,
                           enum address_kind kind)
{
    struct code *const code = &symbolizer->codes.items[id];
    struct map_entry *const entry =
        map_insert(&code->locations[kind], MIN(address, MAP_NO_KEY - 1));
    if (!entry->value)
        entry->value = add_pending(symbolizer->profile, code, address, kind);
    return (uint32_t)entry->value;
}

uint32_t symbolizer_locate_at_time(struct symbolizer *symbolizer, uint32_t id, uint64_t address,
                                   enum address_kind kind, uint64_t time_ns)
{
    struct code *const code = &symbolizer->codes.items[id];
    if (time_ns >= code->slice_end_ns) {
        const uint64_t first_ns =
            symbolizer->naming.trims_images ? DAEMONS_FIRST_SLICE_NS : FIRST_SLICE_NS;
        const size_t doublings = symbolizer->timed_locations / TIMED_LOCATIONS_TO_DOUBLE;
        code->slice_end_ns = time_ns + (first_ns << MIN(doublings, MOST_DOUBLINGS));
        code_end_time_slice(code);
    }
    struct map_entry *const entry = map_insert(&code->in_slice[kind], MIN(address, MAP_NO_KEY - 1));
    if (!entry->value) {
        add_pending(symbolizer->profile, code, address, kind);
        entry->value = code->pending.count;
        vector_resize(&code->seen, code->pending.count);
        vector_last(&code->seen).first_ns = time_ns;
        symbolizer->timed_locations++;
    }
    struct time_span *const seen = &code->seen.items[entry->value - 1];
    *seen = (struct time_span){MIN(seen->first_ns, time_ns), MAX(seen->last_ns, time_ns)};
    return code->pending.items[entry->value - 1].location;
}

bool symbolizer_has_equal_locations(const struct symbolizer *symbolizer)
{
    return symbolizer->timed_locations > 0;
}

uint32_t symbolizer_locate_script(struct symbolizer *symbolizer, const struct script_place *place)
{
    struct profile *const profile = symbolizer->profile;
    struct map_entry *const image =
        map_insert(&symbolizer->script_mappings, (uintptr_t)profile_string(profile, place->image));
    if (!image->value)
        image->value =
            profile_add_mapping(profile, &(struct profile_mapping){MAPPING_JIT, place->image});
    const struct profile_function function = {place->function, place->function, place->file,
                                              place->start_line, (uint32_t)image->value};
    const struct profile_line line = {profile_intern_function(profile, &function), place->line};
    struct map_entry *const known =
        map_insert(&symbolizer->script_locations, map_pair(line.function, line.line));
    if (!known->value) {
        known->value = profile_add_location(profile, function.mapping, 0);
        profile_set_lines(profile, (uint32_t)known->value, &line, 1);
    }
    return (uint32_t)known->value;
}

const char *symbolizer_peek(struct symbolizer *symbolizer, uint32_t location, struct image **image)
{
    const struct profile_location *const place = &symbolizer->profile->locations.items[location];
    struct image_symbol symbol;
    *image = NULL;
    vector_for_each (code, &symbolizer->codes) {
        if (code->kind != CODE_IMAGE || code->mapping != place->mapping)
            continue;
        *image = code->image;
        if (image_function_at(code->image, place->address - code->bias - 1, &symbol))
            return symbol.name ?: "";
    }
    return "";
}

static void prepare(struct symbolizer *symbolizer, struct code *code)
{
    struct profile_mapping *const mapping = &symbolizer->profile->mappings.items[code->mapping];
    if (code->kind == CODE_UNREADABLE)
        vector_for_each (pending, &code->pending)
            mapping->limit = MAX(mapping->limit, pending->address + code->bias + 2);
    if (code->kind != CODE_IMAGE)
        return;
    if (!*mapping->build_id && !*mapping->content_hash)
        mapping->content_hash =
            profile_string(symbolizer->profile, image_content_hash(code->original));
    if (code->pending.count && !code->has_asked_server) {
        code->has_asked_server = true;
        debug_server_complete(&symbolizer->server, code->image, symbolizer->profile);
    }
}

void symbolizer_resolve(struct symbolizer *symbolizer)
{
    vector_for_each (code, &symbolizer->codes)
        prepare(symbolizer, code);
    /* A daemon would rather be small than quick, and one substitute may serve several codes. */
    const bool may_use_thread = !symbolizer->naming.trims_images && !symbolizer->substitutes.count;
    naming_run(&symbolizer->naming, symbolizer->codes.items, symbolizer->codes.count,
               may_use_thread);
}

void symbolizer_finish(struct symbolizer *symbolizer)
{
    symbolizer_resolve(symbolizer);
    vector_for_each (substitute, &symbolizer->substitutes)
        if (!substitute->was_used)
            profile_warn(symbolizer->profile, "No image called %s was seen, so %s was not used.",
                         substitute->old, image_info(substitute->image)->path);
    warn_of_missing_names(symbolizer->profile, symbolizer->codes.items, symbolizer->codes.count);
}
