/* The input is a version, and then changes to a small, sound JVM, with samples between them. */
#include "../tests/support/fake_jvm_session.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "fuzz.h"

enum { WORD = 8, MOST_SAMPLES = 8, CODE_BYTES = 2048 };

static void take_sample(struct fake_jvm_session *session, uint8_t choice, uint16_t place)
{
    const struct fake_jvm *const jvm = session->jvm;
    struct registers registers = {0};
    for (unsigned id = 0; choice & 8 && id < DWARF_REGISTER_COUNT; id++)
        registers_set(&registers, id, jvm->main_fp);
    registers_set(&registers, REGISTER_PC, jvm->total_code + place % CODE_BYTES);
    registers_set(&registers, REGISTER_SP, jvm->total_sp + (uint64_t)(choice >> 5) * WORD);
    free(fake_jvm_sample(session, &registers, choice & 16 ? NS_PER_MS : 0));

    const struct runtime_edits *const edits = &session->edits;
    uint32_t native = 0;
    vector_for_each (frame, &edits->frames) {
        REQUIRE(native <= frame->native && frame->native < session->sample.frame_count);
        REQUIRE(frame->function <= session->host.functions.count);
        native = frame->native;
    }
    for (const char *at = edits->thread_name; *at; at += text_utf8_length(at))
        REQUIRE(text_utf8_length(at));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned VERSIONS[] = {17, 21, 25};
    static struct fake_jvm jvm;
    struct cursor input = cursor_over(data, size);
    fake_jvm_build(&jvm, VERSIONS[cursor_u8(&input) % COUNT_OF(VERSIONS)], NULL);
    const uint64_t objects = jvm.next_object - FAKE_JVM_START;
    struct fake_jvm_session session;
    fake_jvm_session_begin(&session, &jvm);
    for (size_t samples = 0; input.left && samples < MOST_SAMPLES;) {
        const uint8_t choice = cursor_u8(&input);
        const uint16_t place = cursor_u16(&input);
        const uint64_t address =
            FAKE_JVM_START + place % (choice & 8 ? FAKE_JVM_SIZE - WORD : objects);
        if (choice % 8 < 2) {
            take_sample(&session, choice, place);
            samples++;
        } else if (choice % 8 < 4) { /* a pointer to something else */
            fake_jvm_write(&jvm, address / WORD * WORD,
                           FAKE_JVM_START + cursor_u16(&input) % objects, WORD);
        } else {
            const size_t width = (size_t)1 << choice % 4;
            fake_jvm_write(&jvm, address / width * width, cursor_number(&input, width), width);
        }
    }
    take_sample(&session, 8, FAKE_TOTAL_CALL);
    fake_jvm_session_end(&session);
    return 0;
}
