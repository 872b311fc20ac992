#include "target/text_copy.h"

#include "target/memory.h"

#include <unistd.h>

enum { PIECES = 8, PIECE_SIZE = 256 };

/* Probes and breakpoints change some bytes of a true copy; other code shares few. */
static bool holds_other_code(const struct image *image, uint64_t bias, pid_t pid, uint64_t start,
                             uint64_t end)
{
    size_t compared = 0;
    size_t equal = 0;
    for (size_t piece = 0; piece < PIECES; piece++) {
        const uint64_t address = start + (end - start) / PIECES * piece;
        uint8_t found[PIECE_SIZE];
        size_t size = 0;
        const uint8_t *const expected = image_bytes_at(image, address - bias, &size);
        size = target_read(pid, address, found, MIN(MIN(size, end - address), sizeof found));
        for (size_t i = 0; i < size; i++) {
            compared += found[i] != 0;
            equal += found[i] != 0 && found[i] == expected[i];
        }
    }
    return equal * 2 < compared;
}

bool text_copy_find(const struct image *image, uint64_t bias, pid_t pid,
                    const struct proc_mapping *mapping, uint64_t *start, uint64_t *end)
{
    const struct image_info *const info = image_info(image);
    const uint64_t first = MAX(mapping->start, bias + info->text_start);
    const uint64_t after = MIN(mapping->end, bias + info->text_start + info->text_size);
    if (first >= after || holds_other_code(image, bias, pid, first, after))
        return false;
    const uint64_t in_page = (uint64_t)getpagesize() - 1;
    *start = first & ~in_page;
    *end = (after + in_page) & ~in_page;
    return true;
}
