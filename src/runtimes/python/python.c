#include "runtimes/python/python.h"

#include "base/text.h"
#include "image/dynamic.h"
#include "image/symbols.h"
#include "runtimes/python/reader.h"

enum { PYTHON_3_10 = 0x030a00f0 };

/* A program that links the static library may export nothing, but it has the section. */
static bool claims(struct image *image)
{
    struct image_section section;
    return image_find_export(image, "PyEval_EvalCode") ||
           (image_info(image)->is_executable && image_find_section(image, ".PyRuntime", &section));
}

/* A file address, or 0. */
static uint64_t find_symbol(struct image *image, const char *name,
                            struct image_symbols (*list)(struct image *image))
{
    if (image_find_export(image, "PyEval_EvalCode"))
        return image_find_export(image, name);
    const struct image_symbols symbols = list(image);
    for (size_t i = 0; i < symbols.count; i++)
        if (text_equal(symbols.items[i].name, name))
            return symbols.items[i].address;
    return 0;
}

static uint64_t find_runtime(struct image *image)
{
    struct image_section section;
    return image_find_section(image, ".PyRuntime", &section)
               ? section.address
               : find_symbol(image, "_PyRuntime", image_variables);
}

static struct cursor bytes_at(const struct image *image, uint64_t address)
{
    size_t size = 0;
    const uint8_t *const bytes = address ? image_bytes_at(image, address, &size) : NULL;
    return cursor_over(bytes, bytes ? size : 0);
}

/* As PY_VERSION_HEX, or 0. 3.10 is the last version that does not state it, and the first with
 * `PyAIter_Check`. */
static uint32_t find_version(struct image *image, struct cursor runtime)
{
    if (python_described_version(runtime))
        return python_described_version(runtime);
    struct cursor stated = bytes_at(image, find_symbol(image, "Py_Version", image_variables));
    if (stated.left)
        return cursor_u32(&stated);
    return find_symbol(image, "PyAIter_Check", image_functions) ? PYTHON_3_10 : 0;
}

static void refuse(struct runtime_host *host, uint32_t version)
{
    const char *const name = image_info(host->image)->name;
    if (!version)
        runtime_notice(host,
                       "%s holds a Python that is older than 3.10, or has no symbols to tell its "
                       "version, so only native frames are shown.",
                       name);
    else
        runtime_notice(host,
                       "%s holds %sPython %u.%u.%u, whose layout profkit does not know, so only "
                       "native frames are shown. It knows the releases of 3.10 to 3.15.",
                       name, (version >> 4 & 0xf) == 0xf ? "" : "a preview of ", version >> 24,
                       version >> 16 & 0xff, version >> 8 & 0xff);
}

static void *create(struct runtime_host *host)
{
    const uint64_t runtime = find_runtime(host->image);
    const struct cursor runtime_bytes = bytes_at(host->image, runtime);
    const uint32_t version = find_version(host->image, runtime_bytes);
    struct python_layout layout;
    if (!runtime || !python_layout_choose(version, runtime_bytes, &layout)) {
        refuse(host, version);
        return NULL;
    }
    struct python_reader *const reader = memory_zeroed(1, sizeof *reader);
    reader->view = (struct python_view){host, layout, runtime + host->bias};
    python_code_map_init(&reader->map, host);
    return reader;
}

static void destroy(void *state)
{
    python_reader_deinit(state);
    free(state);
}

static void describe(void *state, const struct runtime_sample *sample, struct runtime_edits *edits)
{
    python_reader_describe(state, sample, edits);
}

static pid_t read_holder(void *state, uint64_t lock)
{
    return python_reader_gil_holder(state, lock);
}

const struct runtime_class python_runtime = {
    "Python", "[python]", claims, create, destroy, .describe = describe, .read_holder = read_holder,
};
