#include "runtimes/v8/built_ins.h"

#include "image/symbols.h"

enum { SMALLEST_SIZE = 512 << 10, PAGE = 4096 };

/* A stripped file has no symbol for them, but they are its one large piece of code that the unwind
 * table does not cover. */
bool v8_built_ins_find(struct image *image, struct v8_built_ins *out)
{
    const struct image_symbols ranges = image_unwind_ranges(image);
    for (size_t i = 1; i < ranges.count; i++) {
        const uint64_t start = ranges.items[i - 1].address + ranges.items[i - 1].size;
        const uint64_t end = ranges.items[i].address;
        if (end > start && end - start > MAX(SMALLEST_SIZE, out->end - out->start)) {
            out->start = start;
            out->end = end;
        }
    }
    return out->end;
}

bool v8_built_ins_hold(const struct v8_built_ins *built_ins, uint64_t file_address)
{
    return file_address >= built_ins->start && file_address < built_ins->end;
}

bool v8_built_ins_copy_holds(const struct v8_built_ins *built_ins, uint64_t address)
{
    for (size_t i = 0; i < MIN(built_ins->copies_found, V8_MOST_COPIES); i++)
        if (v8_built_ins_hold(built_ins, address - built_ins->copy_biases[i]))
            return true;
    return false;
}

bool v8_built_ins_find_copy(struct v8_built_ins *built_ins, const struct runtime_host *host,
                            uint64_t address)
{
    size_t size = 0;
    const uint8_t *const code =
        host->image ? image_bytes_at(host->image, built_ins->start, &size) : NULL;
    const uint64_t page_start = address - address % PAGE;
    uint8_t page[PAGE];
    /* A page of padding would match in the wrong place. */
    if (!code || !runtime_read(host, page_start, page, PAGE) || !memcmp(page, page + 1, PAGE - 1))
        return false;
    size = MIN(size, built_ins->end - built_ins->start);
    for (size_t at = -built_ins->start % PAGE; at + PAGE <= size; at += PAGE) {
        if (memcmp(code + at, page, PAGE) != 0)
            continue;
        built_ins->copy_biases[built_ins->copies_found++ % V8_MOST_COPIES] =
            page_start - (built_ins->start + at);
        return true;
    }
    return false;
}
