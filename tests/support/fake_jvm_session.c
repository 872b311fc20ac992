#include "fake_jvm_session.h"

#include "base/clock.h"
#include "base/text.h"

static size_t read_memory(void *context, const struct iovec *ranges, size_t count, void *buffer)
{
    const struct fake_jvm *const jvm = context;
    size_t total = 0;
    for (size_t i = 0; i < count && !jvm->has_gone; i++) {
        const uint64_t at = MIN((uintptr_t)ranges[i].iov_base - FAKE_JVM_START, FAKE_JVM_SIZE);
        const size_t size = MIN(ranges[i].iov_len, FAKE_JVM_SIZE - at);
        memcpy((char *)buffer + total, jvm->bytes + at, size);
        total += size;
        if (size < ranges[i].iov_len)
            break;
    }
    return total;
}

static uint64_t find_export(void *context, const char *name)
{
    const struct fake_jvm *const jvm = context;
    for (size_t i = 0; i < jvm->export_count; i++)
        if (text_equal(jvm->exports[i].name, name))
            return jvm->exports[i].address;
    return 0;
}

void fake_jvm_session_begin(struct fake_jvm_session *session, struct fake_jvm *jvm)
{
    *session = (struct fake_jvm_session){{read_memory, find_export, jvm}, .jvm = jvm};
    session->state = hotspot_runtime.create(&session->host);
}

void fake_jvm_session_end(struct fake_jvm_session *session)
{
    hotspot_runtime.destroy(session->state);
    runtime_edits_deinit(&session->edits);
    runtime_host_deinit(&session->host);
}

static bool find_module(void *context, uint64_t address, struct unwind_module *out)
{
    *out = (struct unwind_module){FAKE_JVM_START, FAKE_JVM_START + FAKE_JVM_SIZE,
                                  .is_generated = true, .tag = context, .is_offered = true};
    return address - FAKE_JVM_START < FAKE_JVM_SIZE;
}

static enum unwind_step step(void *context, struct unwind_frame *frame,
                             struct frame_state *registers)
{
    struct fake_jvm_session *const session = context;
    return hotspot_runtime.step(session->state, &session->sample, frame, registers);
}

char *fake_jvm_sample(struct fake_jvm_session *session, const struct registers *registers,
                      uint64_t age_ns)
{
    static struct unwind_frame frames[UNWIND_MOST_FRAMES];
    struct unwind_memory stack = {FAKE_JVM_START, session->jvm->bytes, FAKE_JVM_OBJECT_BYTES};
    struct runtime_sample *const sample = &session->sample;
    *sample = (struct runtime_sample){
        FAKE_JVM_TID,     .notes = session->notes, .registers = registers, .is_still = !age_ns,
        .age_ns = age_ns, .stack = &stack,         .frames = frames};
    sample->time_ns = time_between(age_ns, clock_now_ns());
    sample->end = unwind(&(struct unwind_target){&stack, find_module, session, .step_own = step},
                         registers, frames, &sample->frame_count);
    runtime_edits_begin(&session->edits, sample->frame_count);
    hotspot_runtime.describe(session->state, sample, &session->edits);

    char *text = NULL;
    size_t size = 0;
    FILE *const stream = open_memstream(&text, &size);
    vector_for_each (frame, &session->edits.frames) {
        const struct runtime_function *const function =
            frame->function ? runtime_function(&session->host, frame->function) : NULL;
        if (function)
            fprintf(stream, "%s %s:%u;", function->name, function->file, frame->line);
    }
    fclose(stream);
    return text;
}
