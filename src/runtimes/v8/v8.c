#include "runtimes/v8/v8.h"

#include "image/dynamic.h"
#include "image/symbols.h"
#include "runtimes/v8/frames.h"
#include "runtimes/v8/machine.h"

enum { OPERAND_WIDTHS = 3 };

static bool claims(struct image *image)
{
    return image_find_export(image, "v8dbg_HeapObjectTag");
}

static void *create(struct runtime_host *host)
{
    struct v8_reader *const reader = memory_zeroed(1, sizeof *reader);
    reader->bodies.heap.host = host;
    reader->support = V8_UNREADABLE;
    return reader;
}

static void destroy(void *state)
{
    struct v8_reader *const reader = state;
    v8_bodies_deinit(&reader->bodies);
    map_deinit(&reader->interpreter_returns);
    free(reader);
}

static void find_bytecode_sizes(struct v8_heap *heap)
{
    static const char name[] = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";
    struct image_symbol table;
    size_t size = 0;
    const uint8_t *const rows = image_variable_named(heap->host->image, name, &table)
                                    ? image_bytes_at(heap->host->image, table.address, &size)
                                    : NULL;
    if (rows && table.size <= size) {
        heap->bytecode_sizes.rows = rows;
        heap->bytecode_sizes.opcode_count = table.size / OPERAND_WIDTHS;
        return;
    }
    runtime_notice(heap->host, "This Node.js has no symbols, so functions have no lines while they "
                               "run as baseline code. Install its debug symbols.");
}

static void learn(struct v8_reader *reader)
{
    struct v8_heap *const heap = &reader->bodies.heap;
    reader->support = v8_layout_read(heap->host, &heap->layout);
    if (reader->support == V8_SUPPORTED && heap->host->image) {
        find_bytecode_sizes(heap);
        if (!v8_built_ins_find(heap->host->image, &reader->built_ins) || !v8_machine_knows(reader))
            reader->support = V8_UNKNOWN_BUILD;
    }
    if (reader->support == V8_UNKNOWN_VERSION || reader->support == V8_UNKNOWN_BUILD)
        runtime_notice(heap->host,
                       "profkit does not know %sV8 %d.%d, so its JavaScript is shown as native "
                       "frames. For their names, run node with --perf-basic-prof.",
                       reader->support == V8_UNKNOWN_BUILD ? "this build of " : "",
                       heap->layout.major, heap->layout.minor);
}

/* The constants are read only once V8's code runs. Until then the loader may not have mapped them,
 * and other bytes of the file are in their place. */
static enum unwind_step step(void *state, const struct runtime_sample *sample,
                             struct unwind_frame *frame, struct frame_state *registers)
{
    struct v8_reader *const reader = state;
    if (reader->sample_time_ns != sample->time_ns) {
        reader->sample_time_ns = sample->time_ns;
        v8_heap_begin_sample(&reader->bodies.heap);
        if (reader->support == V8_UNREADABLE)
            learn(reader);
    }
    return reader->support == V8_SUPPORTED ? v8_step(reader, sample, frame, registers)
                                           : STEP_DECLINED;
}

static void describe(void *state, const struct runtime_sample *sample, struct runtime_edits *edits)
{
    struct v8_reader *const reader = state;
    if (reader->support != V8_SUPPORTED)
        return;
    v8_frames_describe(reader, sample, edits);
    v8_bodies_trim(&reader->bodies);
}

const struct runtime_class v8_runtime = {"JavaScript", "[javascript]", claims,  create,
                                         destroy,      step,           describe};
