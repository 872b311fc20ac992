#include "runtimes/hotspot/vm.h"

#include "base/cursor.h"
#include "base/text.h"
#include "image/symbols.h"

uint64_t jvm_number(const struct jvm *jvm, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return address && runtime_read(jvm->host, address, &value, size) ? value : 0;
}

bool jvm_read_object(const struct jvm *jvm, uint64_t address, size_t size, struct jvm_object *out)
{
    out->size = runtime_read_some(jvm->host, address, out->bytes, MIN(size, sizeof out->bytes));
    return out->size;
}

uint64_t jvm_field(const struct jvm_object *object, uint64_t offset, size_t size)
{
    struct cursor bytes = cursor_over(object->bytes, object->size);
    cursor_bytes(&bytes, offset);
    return cursor_number(&bytes, size);
}

void jvm_read_text(const struct jvm *jvm, uint64_t address, char *out, size_t size)
{
    out[runtime_read_some(jvm->host, address, out, size - 1)] = 0;
}

uint64_t jvm_find_variable(const struct jvm *jvm, const char *symbol)
{
    const struct image_symbols variables =
        jvm->host->image ? image_variables(jvm->host->image) : (struct image_symbols){0};
    for (size_t i = 0; i < variables.count; i++)
        if (text_equal(variables.items[i].name, symbol))
            return variables.items[i].address + jvm->host->bias;
    return 0;
}
