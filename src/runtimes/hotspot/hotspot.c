#include "runtimes/hotspot/hotspot.h"

#include "base/clock.h"
#include "base/text.h"
#include "image/dynamic.h"
#include "runtimes/hotspot/changes.h"
#include "runtimes/hotspot/tables.h"
#include "runtimes/hotspot/walk.h"

/* The notes of a thread. */
enum { NOTE_NEXT_NAMING_NS, NOTE_NAME /* the address of the string */ };

/* The warning comes once this many samples were placed by marks. Their share would say little, as a
 * server's waits far outnumber its running samples. */
enum { ESTIMATES_WORTH_A_WARNING = 20 };

static const uint64_t RETRY_PAUSE_NS = 50 * NS_PER_MS;
static const uint64_t NAMING_PAUSE_NS = 50 * NS_PER_MS;

struct hotspot {
    struct jvm jvm;
    struct jvm_walk walk;
    enum jvm_layout_status status;
    uint64_t next_attempt_ns;
    bool is_in_sample;
    uint64_t estimates;
};

static bool claims(struct image *image)
{
    return image_find_export(image, "gHotSpotVMStructs");
}

static void *create(struct runtime_host *host)
{
    struct hotspot *const hotspot = memory_zeroed(1, sizeof *hotspot);
    hotspot->jvm.host = host;
    hotspot->walk.code.jvm = &hotspot->jvm;
    hotspot->status = JVM_LAYOUT_UNREADABLE;
    return hotspot;
}

static void destroy(void *state)
{
    struct hotspot *const hotspot = state;
    jvm_walk_deinit(&hotspot->walk);
    free(hotspot);
}

/* The tables are complete once the JVM has run any code of its own making. */
static void read_layout(struct hotspot *hotspot)
{
    if (hotspot->status != JVM_LAYOUT_UNREADABLE || clock_now_ns() < hotspot->next_attempt_ns)
        return;
    hotspot->status = jvm_layout_read(hotspot->jvm.host, &hotspot->jvm.layout);
    hotspot->next_attempt_ns = clock_now_ns() + RETRY_PAUSE_NS;
}

static bool is_ready(struct hotspot *hotspot, const struct runtime_sample *sample)
{
    struct jvm *const jvm = &hotspot->jvm;
    struct jvm_walk *const walk = &hotspot->walk;
    if (hotspot->is_in_sample && jvm->sample_ns == sample->time_ns)
        return true;
    read_layout(hotspot);
    if (hotspot->status != JVM_LAYOUT_READ)
        return false;
    /* The stub is made after the options are read and the code cache is laid out. */
    if (!walk->call_stub_return) {
        const uint64_t address = jvm_word(jvm, jvm->layout.at.call_stub_return);
        if (!address || !jvm_code_cache_locate(&walk->code.cache, jvm))
            return false;
        walk->call_stub_return = address;
        walk->code.has_all_positions = jvm_number(jvm, jvm->layout.option.all_positions, 1);
    }
    jvm_begin_sample(jvm, sample->time_ns, sample->is_still);
    return hotspot->is_in_sample = true;
}

static enum unwind_step step(void *state, const struct runtime_sample *sample,
                             struct unwind_frame *frame, struct frame_state *registers)
{
    struct hotspot *const hotspot = state;
    if (!frame->is_generated || !is_ready(hotspot, sample) ||
        !jvm_code_cache_holds(&hotspot->walk.code.cache, frame->address))
        return STEP_DECLINED;
    return jvm_walk_step(&hotspot->walk, sample, frame, registers) ? STEP_TAKEN : STEP_FAILED;
}

static void name_thread(struct hotspot *hotspot, const struct runtime_sample *sample,
                        struct runtime_edits *edits)
{
    uint64_t *const notes = sample->notes;
    const uint64_t now_ns = clock_now_ns();
    /* A sleeper may never be looked at again. */
    const bool is_sleeper = !registers_has(sample->registers, REGISTER_FP);
    if ((now_ns < notes[NOTE_NEXT_NAMING_NS] && !is_sleeper) || !is_ready(hotspot, sample))
        return;
    struct jvm_threads *const threads = &hotspot->walk.threads;
    const uint64_t thread = jvm_threads_find(threads, &hotspot->jvm, sample->inner_tid);
    const uint64_t string = thread ? jvm_threads_find_name(threads, &hotspot->jvm, thread) : 0;
    char name[sizeof edits->thread_name];
    if (string && string != notes[NOTE_NAME] &&
        jvm_threads_read_name(threads, &hotspot->jvm, thread, string, name, sizeof name)) {
        /* The thread of `main` gets that name when it has done all its work. */
        if (!notes[NOTE_NAME] || !text_equal(name, "DestroyJavaVM"))
            memcpy(edits->thread_name, name, sizeof name);
        notes[NOTE_NAME] = string;
    }
    notes[NOTE_NEXT_NAMING_NS] = notes[NOTE_NAME] ? now_ns + NAMING_PAUSE_NS : 0;
}

/* A thread that the JVM started and that runs no Java, such as a compiler's, shows that the JVM is
 * up as well as generated code does: the first thread is begun by another library. */
static bool was_started_by_jvm(const struct hotspot *hotspot, const struct runtime_sample *sample)
{
    enum { OUTER_FRAMES = 3 }; /* two of the C library's, and the thread's function */
    return sample->end == UNWIND_COMPLETE && sample->frame_count >= OUTER_FRAMES &&
           runtime_file_holds(hotspot->jvm.host,
                              sample->frames[sample->frame_count - OUTER_FRAMES].address);
}

static void count_estimate(struct hotspot *hotspot)
{
    if (++hotspot->estimates >= ESTIMATES_WORTH_A_WARNING)
        runtime_notice(
            hotspot->jvm.host,
            "In compiled Java code, the innermost line and inlined method are inferred "
            "from the nearest calls and checks. A short inlined method may count for its "
            "caller, or now and then for another that was inlined nearby. "
            "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints makes the JVM record them "
            "all.");
}

static const struct jvm_step *step_of(const struct hotspot *hotspot,
                                      const struct unwind_frame *frame)
{
    const struct jvm_walk *const walk = &hotspot->walk;
    return frame->note - 1 < walk->steps.count &&
                   jvm_code_cache_holds(&walk->code.cache, frame->address)
               ? &walk->steps.items[frame->note - 1]
               : NULL;
}

static void describe(void *state, const struct runtime_sample *sample, struct runtime_edits *edits)
{
    struct hotspot *const hotspot = state;
    bool is_in_java = false;
    bool is_entering = false; /* the frames of the JVM's that lead to a call of Java */
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct unwind_frame *const frame = &sample->frames[i];
        const struct jvm_step *const found = step_of(hotspot, frame);
        is_entering = found ? found->kind == JVM_STEP_ENTRY
                            : is_entering && runtime_file_holds(hotspot->jvm.host, frame->address);
        if (is_entering || (found && found->kind == JVM_STEP_STUB))
            runtime_fold(edits, i);
        else if (found && found->kind == JVM_STEP_NAMED)
            runtime_replace(edits, i);
        else if (found || (frame->is_generated && hotspot->status == JVM_LAYOUT_UNREADABLE))
            edits->unnamed++;
        if (found && found->is_estimate && !is_in_java)
            count_estimate(hotspot);
        is_in_java |= found != NULL;
        for (uint32_t k = 0; found && k < found->frame_count; k++) {
            const struct jvm_frame java = hotspot->walk.frames.items[found->first_frame + k];
            runtime_insert(edits, i, java.function, java.line);
        }
    }
    if (is_in_java || hotspot->walk.call_stub_return || was_started_by_jvm(hotspot, sample))
        name_thread(hotspot, sample, edits);
    jvm_walk_end_sample(&hotspot->walk);
    hotspot->is_in_sample = false;
}

const struct runtime_class hotspot_runtime = {"Java",  "[java]", claims,  create,
                                              destroy, step,     describe};
