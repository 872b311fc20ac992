/* A Python process whose memory the input damages, between looks at its stack. */
#include "../tests/support/fake_python.h"
#include "fuzz.h"
#include "runtimes/python/line_table.h"

#include <linux/futex.h>

enum { MOST_LOOKS = 8, DAMAGED_BYTES = FAKE_RUNTIME + 0x400 - FAKE_BASE };

static void look(struct fake_python *fake)
{
    fake_python_look(fake);
    uint32_t native = 0;
    vector_for_each (frame, &fake->edits.frames) {
        REQUIRE(frame->native >= native && frame->native <= fake->sample.frame_count);
        REQUIRE(frame->function <= fake->host.functions.count && frame->line <= INT32_MAX);
        native = frame->native;
    }
    REQUIRE(fake->edits.fates.items[0] == NATIVE_KEPT || fake->frames[0].address != FAKE_LIBC);
    fuzz_touch(fake->edits.thread_name);
    python_reader_gil_holder(&fake->reader, fake->gil);
}

static void wait_for(struct fake_python *fake, uint64_t futex)
{
    fake->sample.in_kernel = true;
    registers_from_sleeper(FAKE_STACK, FAKE_LIBC, (uint64_t[6]){futex, FUTEX_WAIT_PRIVATE},
                           &fake->registers);
}

static void damage(struct fake_python *fake, uint8_t kind, struct cursor *input)
{
    const uint64_t byte = FAKE_BASE + cursor_u16(input) % DAMAGED_BYTES, word = byte - byte % 8;
    const uint16_t value = cursor_u16(input);
    switch (kind) {
    case 1:
        return fake_put(fake, word, FAKE_BASE + value * 8 % DAMAGED_BYTES, 8);
    case 2:
        return fake_put(fake, word, (uint64_t)(int16_t)value, 8);
    case 3:
        return fake_put(fake, word, fake->types[value % PYTHON_TYPE_COUNT], 8);
    case 4:
        return wait_for(fake, byte);
    case 5:
        fake->sample.frame_count = 1 + value % FAKE_NATIVE_FRAMES;
        fake->sample.end = UNWIND_NO_RULE;
        return;
    case 6:
        fake->frames[byte % FAKE_NATIVE_FRAMES].address = FAKE_EVALUATOR + value;
        return;
    default:
        return fake_put(fake, byte, value, 2);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct python_layout layout;
    python_layout_choose(python_described_version(input), input, &layout);
    layout = PYTHON_LAYOUT_TABLES[cursor_u8(&input) % fake_layout_count()].layout;
    REQUIRE(python_line_of(layout.minor, input, 1, size) <= INT32_MAX);
    struct fake_python *const fake = fake_python_create(&layout);
    for (size_t looks = 0; input.left && looks < MOST_LOOKS;) {
        const uint8_t kind = cursor_u8(&input) % 8;
        if (kind) {
            damage(fake, kind, &input);
        } else {
            look(fake);
            looks++;
        }
    }
    look(fake);
    fake_python_destroy(fake);
    return 0;
}
