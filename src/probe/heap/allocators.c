#include "probe/heap/allocators.h"

#include "base/text.h"
#include "image/dynamic.h"
#include "image/symbols.h"

struct known_function {
    const char *name;
    union heap_function how;
    bool is_essential;
};

#define ALLOCATES(...) \
    { \
        { \
            HEAP_ALLOCATES, __VA_ARGS__ \
        } \
    }
#define MAY_THROW(...) \
    { \
        { \
            HEAP_MAY_THROW, __VA_ARGS__ \
        } \
    }
#define RESIZES(size, count, ...) \
    { \
        { \
            HEAP_ALLOCATES, size, count, true, __VA_ARGS__ \
        } \
    }
#define FREES \
    { \
        { \
            HEAP_FREES \
        } \
    }

/* Under any allocator's prefix. The numbers are those of the arguments with the size and count. */
static const struct known_function COMMON[] = {
    {"malloc", ALLOCATES(1), true},
    {"calloc", ALLOCATES(2, 1), true},
    {"realloc", RESIZES(2, 0), true},
    {"free", FREES, true},
    {"reallocarray", RESIZES(3, 2)},
    {"reallocf", RESIZES(2, 0, .frees_on_failure = true)},
    {"aligned_alloc", ALLOCATES(2)},
    {"memalign", ALLOCATES(2)},
    {"posix_memalign", ALLOCATES(3, .result = HEAP_STORES_BLOCK)},
    {"valloc", ALLOCATES(1)},
    {"pvalloc", ALLOCATES(1)},
    {"cfree", FREES},
    {"free_sized", FREES},
    {"free_aligned_sized", FREES},
    {"mallocx", ALLOCATES(1)},
    {"rallocx", RESIZES(2, 0)},
    {"xallocx", RESIZES(2, 0, HEAP_RETURNS_SIZE)},
    {"dallocx", FREES},
    {"sdallocx", FREES},
    /* Redis adds these to its jemalloc, and uses little else. */
    {"malloc_with_usize", ALLOCATES(1), true},
    {"calloc_with_usize", ALLOCATES(2, 1), true},
    {"realloc_with_usize", RESIZES(2, 0), true},
    {"free_with_usize", FREES, true},
};

/* Only in an image that has an allocator. Elsewhere `new` and `delete` just call one. */
static const struct known_function BESIDE[] = {
    {"mmap", {{HEAP_MAPS}}},       {"mmap64", {{HEAP_MAPS}}},     {"__mmap", {{HEAP_MAPS}}},
    {"mremap", {{HEAP_REMAPS}}},   {"__mremap", {{HEAP_REMAPS}}}, {"munmap", {{HEAP_UNMAPS}}},
    {"__munmap", {{HEAP_UNMAPS}}},
};

/* Each may be followed by more parameters, in its mangled name or after an underscore. */
static const struct known_function OPERATORS[] = {
    {"_Znwm", MAY_THROW(1)}, {"_Znam", MAY_THROW(1)},   {"_ZdlPv", FREES},
    {"_ZdaPv", FREES},       {"tc_new", MAY_THROW(1)},  {"tc_newarray", MAY_THROW(1)},
    {"tc_delete", FREES},    {"tc_deletearray", FREES},
};

/* The parameters of the standard's forms. Others are placement forms, which allocate nothing. */
static const char *const OPERATOR_ENDINGS[] = {"",
                                               "RKSt9nothrow_t",
                                               "St11align_val_t",
                                               "St11align_val_tRKSt9nothrow_t",
                                               "m",
                                               "mSt11align_val_t",
                                               "_nothrow",
                                               "_aligned",
                                               "_aligned_nothrow",
                                               "_sized",
                                               "_sized_aligned"};

/* Redis is built with link-time optimisation, which inlines jemalloc in these. */
static const struct known_function REDIS[] = {
    {"zmalloc", ALLOCATES(1)},
    {"ztrymalloc", ALLOCATES(1)},
    {"zmalloc_usable", ALLOCATES(1)},
    {"ztrymalloc_usable", ALLOCATES(1)},
    {"zcalloc", ALLOCATES(1)},
    {"ztrycalloc", ALLOCATES(1)},
    {"zcalloc_usable", ALLOCATES(1)},
    {"ztrycalloc_usable", ALLOCATES(1)},
    {"zcalloc_num", ALLOCATES(2, 1)},
    {"zrealloc", RESIZES(2, 0)},
    {"ztryrealloc", RESIZES(2, 0)},
    {"zrealloc_usable", RESIZES(2, 0)},
    {"ztryrealloc_usable", RESIZES(2, 0)},
    {"zrealloc_with_flags", RESIZES(2, 0)},
    {"zfree", FREES},
    {"zfree.part.0", FREES},
    {"zfree_usable", FREES},
    {"zfree_with_size", FREES},
};

static const struct known_function TCMALLOC[] = {{"malloc_skip_new_handler", ALLOCATES(1)}};

static const struct known_function MIMALLOC[] = {
    {"malloc_small", ALLOCATES(1)},
    {"zalloc_small", ALLOCATES(1)},
    {"zalloc", ALLOCATES(1)},
    {"mallocn", ALLOCATES(2, 1)},
    {"malloc_aligned", ALLOCATES(1)},
    {"malloc_aligned_at", ALLOCATES(1)},
    {"zalloc_aligned", ALLOCATES(1)},
    {"zalloc_aligned_at", ALLOCATES(1)},
    {"calloc_aligned", ALLOCATES(2, 1)},
    {"calloc_aligned_at", ALLOCATES(2, 1)},
    {"strdup", ALLOCATES(0, .result = HEAP_RETURNS_STRING)},
    {"strndup", ALLOCATES(0, .result = HEAP_RETURNS_STRING)},
    {"expand", RESIZES(2, 0)},
    {"reallocn", RESIZES(3, 2)},
    {"rezalloc", RESIZES(2, 0)},
    {"recalloc", RESIZES(3, 2)},
    {"realloc_aligned", RESIZES(2, 0)},
    {"realloc_aligned_at", RESIZES(2, 0)},
    {"rezalloc_aligned", RESIZES(2, 0)},
    {"rezalloc_aligned_at", RESIZES(2, 0)},
    {"recalloc_aligned", RESIZES(3, 2)},
    {"recalloc_aligned_at", RESIZES(3, 2)},
    {"aligned_recalloc", RESIZES(3, 2)},
    {"aligned_offset_recalloc", RESIZES(3, 2)},
    {"alloc_new", MAY_THROW(1)},
    {"alloc_new_n", MAY_THROW(2, 1)},
    {"heap_destroy", {{HEAP_DISCARDS}}},
    {"new", MAY_THROW(1)},
    {"new_n", MAY_THROW(2, 1)},
    {"new_nothrow", MAY_THROW(1)},
    {"new_aligned", MAY_THROW(1)},
    {"new_aligned_nothrow", MAY_THROW(1)},
    {"free_size", FREES},
    {"free_aligned", FREES},
    {"free_size_aligned", FREES},
};

/* Parts of the names of the functions in which allocators call mmap. */
static const char *const MAPPERS[] = {"pages_map",    "pages_commit", "pages_boot",
                                      "mi_unix_mmap", "unix_mmap",    "mi_os_",
                                      "mi_prim_",     "SysAllocator", "LowLevelAlloc"};

struct finder {
    struct image *image;
    struct image_symbols symbols;
    VECTOR(const struct image_symbol *) candidates; /* those whose names come near */
    struct allocator_code *out;
};

static const struct image_symbol *find(const struct finder *finder, const char *prefix,
                                       const char *name)
{
    const size_t length = strlen(prefix);
    vector_for_each (symbol, &finder->candidates)
        if (strncmp((*symbol)->name, prefix, length) == 0 &&
            text_equal((*symbol)->name + length, name))
            return *symbol;
    return NULL;
}

static void add(struct finder *finder, const struct image_symbol *symbol,
                const struct known_function *known, const char *allocator)
{
    /* A C library's only jumps to realloc, which may be another allocator's. */
    const bool is_libc =
        allocator && (text_equal(allocator, "glibc") || text_equal(allocator, "musl"));
    if (!symbol || (is_libc && text_equal(known->name, "reallocarray")))
        return;
    vector_for_each (function, &finder->out->functions) {
        if (function->address == symbol->address) {
            function->is_essential |= known->is_essential;
            return;
        }
    }
    vector_push(&finder->out->functions,
                {symbol->name, symbol->address, known->how, allocator, known->is_essential});
}

#define add_all(finder, prefix, table, allocator) \
    for (size_t known_index = 0; known_index < COUNT_OF(table); known_index++) \
    add(finder, find(finder, prefix, (table)[known_index].name), &(table)[known_index], allocator)

static bool has_function(const struct finder *finder, const char *name)
{
    for (size_t i = 0; i < finder->symbols.count; i++)
        if (text_equal(finder->symbols.items[i].name, name))
            return true;
    return false;
}

/* Of the allocator whose functions have no prefix. */
static const char *name_plain_allocator(const struct finder *finder)
{
    if (find(finder, "", "mallocx") || has_function(finder, "mallctl"))
        return "jemalloc";
    if (has_function(finder, "__libc_malloc_impl") || has_function(finder, "__simple_malloc") ||
        has_function(finder, "__dls3"))
        return "musl";
    if (has_function(finder, "_int_malloc") || has_function(finder, "gnu_get_libc_version"))
        return "glibc";
    return NULL;
}

/* A program's own function may have one of these names by chance. */
static bool has_both_halves(const struct finder *finder, const char *prefix)
{
    return (find(finder, prefix, "malloc") || find(finder, prefix, "mallocx") ||
            find(finder, prefix, "malloc_aligned")) &&
           (find(finder, prefix, "free") || find(finder, prefix, "dallocx") ||
            find(finder, prefix, "sdallocx"));
}

/* jemalloc may be built with any prefix, and the linker may have dropped most of its functions. */
static void add_prefixed_jemalloc(struct finder *finder)
{
    static const char *const marks[] = {"mallocx", "sdallocx"};
    vector_for_each (symbol, &finder->candidates) {
        const char *const name = (*symbol)->name;
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            if (!text_ends_with(name, marks[i]) || text_equal(name, marks[i]))
                continue;
            AUTO_FREE char *prefix =
                string_format("%.*s", (int)(strlen(name) - strlen(marks[i])), name);
            if (text_ends_with(prefix, "_") && has_both_halves(finder, prefix))
                add_all(finder, prefix, COMMON, "jemalloc");
        }
    }
    if (!has_both_halves(finder, "je_"))
        return;
    add_all(finder, "je_", COMMON, "jemalloc");
    if (find(finder, "", "ztrymalloc_usable"))
        add_all(finder, "", REDIS, "jemalloc");
}

/* These take a heap, and then the same arguments. mi_heap_new and mi_heap_free are not such. */
static void add_for_mimalloc_heaps(struct finder *finder, const struct known_function *table,
                                   size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct known_function known = {table[i].name, table[i].how};
        known.how.takes_heap = true;
        if (known.how.role != HEAP_FREES && !text_equal(known.name, "new"))
            add(finder, find(finder, "mi_heap_", known.name), &known, "mimalloc");
    }
}

static void add_operators(struct finder *finder, const char *allocator)
{
    for (size_t i = 0; i < COUNT_OF(OPERATORS); i++)
        for (size_t j = 0; j < COUNT_OF(OPERATOR_ENDINGS); j++)
            if (OPERATORS[i].how.role == HEAP_FREES || OPERATOR_ENDINGS[j][0] != 'm')
                add(finder, find(finder, OPERATORS[i].name, OPERATOR_ENDINGS[j]), &OPERATORS[i],
                    allocator);
}

static void add_own_code(struct finder *finder)
{
    const struct image_info *const info = image_info(finder->image);
    if (!info->is_executable && strstr(info->soname, "malloc")) {
        vector_push(&finder->out->own, {info->text_start, info->text_size});
        return;
    }
    finder->out->is_linked_in = true;
    for (size_t i = 0; i < finder->symbols.count; i++) {
        const struct image_symbol *const symbol = &finder->symbols.items[i];
        for (size_t j = 0; j < COUNT_OF(MAPPERS); j++)
            if (strstr(symbol->name, MAPPERS[j]))
                vector_push(&finder->out->own, {symbol->address, symbol->size});
    }
}

static bool comes_near(const char *name)
{
    if (text_starts_with(name, "_Z"))
        return (name[2] == 'n' || name[2] == 'd') &&
               (name[3] == 'w' || name[3] == 'a' || name[3] == 'l');
    return text_starts_with(name, "mi_") || text_starts_with(name, "tc_") ||
           strstr(name, "alloc") || strstr(name, "free") || strstr(name, "memalign") ||
           strstr(name, "map");
}

static bool has_allocating_function(const struct allocator_code *code)
{
    vector_for_each (function, &code->functions)
        if (!allocator_function_only_releases(function))
            return true;
    return false;
}

static void add_families(struct finder *finder)
{
    const struct allocator_code *const code = finder->out;
    if (has_both_halves(finder, "tc_")) {
        add_all(finder, "tc_", COMMON, "tcmalloc");
        add_all(finder, "tc_", TCMALLOC, "tcmalloc");
    }
    if (has_both_halves(finder, "mi_")) {
        add_all(finder, "mi_", COMMON, "mimalloc");
        add_all(finder, "mi_", MIMALLOC, "mimalloc");
        add_for_mimalloc_heaps(finder, COMMON, COUNT_OF(COMMON));
        add_for_mimalloc_heaps(finder, MIMALLOC, COUNT_OF(MIMALLOC));
    }
    add_prefixed_jemalloc(finder);
    const char *const prefixed = code->functions.count ? code->functions.items->allocator : NULL;
    const char *const plain = name_plain_allocator(finder) ?: prefixed;
    add_all(finder, "", COMMON, plain);
    add_all(finder, "__libc_", COMMON, plain);
    if (!has_allocating_function(code))
        return;
    add_operators(finder, plain);
    add_all(finder, "", BESIDE, NULL);
    if (prefixed || (plain && text_equal(plain, "jemalloc")))
        add_own_code(finder);
}

void allocators_find(struct image *image, struct allocator_code *out)
{
    struct finder finder = {image, image_functions(image), .out = out};
    for (size_t i = 0; i < finder.symbols.count; i++)
        if (!finder.symbols.items[i].is_indirect && comes_near(finder.symbols.items[i].name))
            vector_push(&finder.candidates, &finder.symbols.items[i]);
    add_families(&finder);
    vector_deinit(&finder.candidates);
    if (!has_allocating_function(out))
        allocator_code_deinit(out);
}

void allocator_code_deinit(struct allocator_code *code)
{
    vector_deinit(&code->functions);
    vector_deinit(&code->own);
}
