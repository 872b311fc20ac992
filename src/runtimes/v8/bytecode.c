#include "runtimes/v8/bytecode.h"

bool v8_read_positions(struct v8_heap *heap, uint64_t table, struct v8_positions *out)
{
    size_t size = 0;
    AUTO_FREE uint8_t *bytes = v8_read_bytes(heap, table, &size);
    if (bytes && v8_positions_decode(&heap->layout, cursor_over(bytes, size), out))
        return true;
    vector_deinit(out);
    return false;
}

bool v8_bytecode_reach(struct v8_heap *heap, uint64_t data, struct v8_object *out)
{
    if (v8_read_object(heap, data, out) == V8_CODE)
        v8_read_object(heap, v8_field(out, heap->layout.code.data), out);
    if (out->type == V8_INTERPRETER_DATA)
        v8_read_object(heap, v8_field(out, V8_WRAPPED_OBJECT), out);
    return out->type == V8_BYTECODE;
}
