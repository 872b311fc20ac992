/* V8's heap and stack. The input is a list of changes to a sound one, and of samples between them.
 */
#include "../tests/support/fake_v8.h"
#include "base/cursor.h"
#include "fuzz.h"

enum change { SET_BYTE, SET_WORD, COPY_WORD, COPY_TO_STACK, SAMPLE, CHANGE_COUNT };
enum { MOST_SAMPLES = 8 };

static void sample(struct fake_v8 *fake, uint64_t address, uint8_t choice)
{
    fake_sample(fake, address, clock_now_ns() - (choice & 2 ? NS_PER_SECOND : 0), choice & 1);
    uint32_t native = 0;
    vector_for_each (frame, &fake->edits.frames) {
        REQUIRE(frame->native >= native && frame->native < FAKE_FRAMES);
        REQUIRE(frame->function <= fake->host.functions.count);
        native = frame->native;
    }
    uint64_t end = 0;
    vector_for_each (body, &fake->reader->bodies.known) {
        REQUIRE((*body)->start >= end && (*body)->end > (*body)->start);
        end = (*body)->end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct fake_v8 fake;
    fake_init(&fake);
    struct cursor input = cursor_over(data, size);
    if (size & 1)
        fake_put(&fake, fake.optimized_positions, V8_ARRAY_LENGTH, 0);
    for (size_t samples = 0; input.left && samples < MOST_SAMPLES;) {
        const enum change change = cursor_u8(&input) % CHANGE_COUNT;
        const size_t byte = cursor_u16(&input) % fake.used;
        uint8_t *const word = fake.memory + byte / 8 * 8;
        if (change == SET_BYTE) {
            fake.memory[byte] = cursor_u8(&input);
        } else if (change == SET_WORD) {
            memcpy(word, &(uint64_t){cursor_u64(&input)}, 8);
        } else if (change == COPY_WORD) {
            memmove(word, fake.memory + cursor_u16(&input) % fake.used / 8 * 8, 8);
        } else if (change == COPY_TO_STACK) {
            memcpy(&fake.stack[cursor_u8(&input) % FAKE_STACK_WORDS], word, 8);
        } else {
            const uint8_t choice = cursor_u8(&input);
            sample(&fake, (choice & 4 ? FAKE_BUILT_INS : FAKE_BASE) + byte, choice);
            samples++;
        }
    }
    sample(&fake, fake.optimized + size % 64, 0);
    fake_deinit(&fake);
    return 0;
}
