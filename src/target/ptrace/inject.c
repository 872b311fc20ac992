#include "target/ptrace/inject.h"

#include "arch/arch.h"
#include "base/file.h"
#include "target/ptrace/sequence.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { LARGEST_ERRNO = 4095 };

/* A system call that is ready on a thread's stack and in its code. */
struct detour {
    struct saved_registers saved, detoured;
    uint64_t signal_mask;
};

struct error *injector_open(struct tracer *tracer, struct tracee *thread, struct injector *out)
{
    *out = (struct injector){tracer, thread, proc_open(thread->tid, "mem", O_RDWR)};
    return out->memory < 0 ? error_errno(errno, "cannot open its memory") : NULL;
}

void injector_close(struct injector *injector)
{
    file_close(&injector->memory);
}

bool injector_read(const struct injector *injector, uint64_t address, void *bytes, size_t size)
{
    return pread(injector->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool injector_write(const struct injector *injector, uint64_t address, const void *bytes,
                    size_t size)
{
    return pwrite(injector->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

uint64_t injector_find_slack(const struct address_space *space)
{
    vector_for_each (module, &space->modules) {
        if (!module->file || !module->file->image)
            continue;
        const struct image_info *const info = image_info(module->file->image);
        const uint64_t code_end = module->bias + info->text_start + info->text_size;
        if (code_end > module->start && code_end + DETOUR_SIZE <= module->end &&
            module->end - code_end < (uint64_t)getpagesize())
            return module->end - DETOUR_SIZE;
    }
    return 0;
}

static bool set_signal_mask(const struct tracee *thread, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof mask, &mask) == 0;
}

/* The order of these steps leaves a thread that can finish alone after each of them. All signals
 * but the stopping ones are blocked, and the kernel remembers such a stop for later. */
static bool take_detour(const struct injector *injector, const struct detour *detour,
                        uint64_t *result)
{
    struct tracee *const thread = injector->thread;
    struct saved_registers after;
    thread->is_held = false;
    if (!saved_registers_write(thread->tid, &detour->detoured) ||
        !set_signal_mask(thread, UINT64_MAX) ||
        !trace_core_run_one_call(&injector->tracer->core, thread) ||
        !saved_registers_read(thread->tid, &after))
        return false;
    *result = (uint64_t)stopped_call_result(&after);
    /* Only from this kind of stop does the kernel restart the call that the thread was in. */
    return trace_core_settle(&injector->tracer->core, thread) &&
           set_signal_mask(thread, detour->signal_mask) &&
           saved_registers_write(thread->tid, &detour->saved);
}

static bool prepare_detour(const struct injector *injector, struct system_call call,
                           const char *text, struct detour *out)
{
    if (!injector->thread->is_held || !saved_registers_read(injector->thread->tid, &out->saved) ||
        ptrace(PTRACE_GETSIGMASK, injector->thread->tid, sizeof out->signal_mask,
               &out->signal_mask) != 0)
        return false;
    sequence_abort(injector->thread->tid, &out->saved);
    uint64_t resume = 0;
    const struct detour_frame frame = thread_detour_frame(&out->saved, out->signal_mask, &resume);
    const size_t text_size = text ? strlen(text) + 1 : 0;
    const uint64_t text_place = stopped_sp(&out->saved) - RED_ZONE_SIZE - text_size;
    const uint64_t frame_place = (text_place - sizeof frame) & ~UINT64_C(15);
    if (text)
        call.arguments[0] = text_place;
    out->detoured = thread_detour_registers(&out->saved, injector->detour, frame_place, &call);
    struct stub_writer code = {injector->detour};
    stub_write_detour(&code, resume);
    const bool is_written =
        (!text || injector_write(injector, text_place, text, text_size)) &&
        injector_write(injector, frame_place, &frame, sizeof frame) &&
        injector_write(injector, code.address, code.bytes.items, code.bytes.count);
    vector_deinit(&code.bytes);
    return is_written;
}

struct error *injector_call(const struct injector *injector, const char *what,
                            struct system_call call, const char *text, uint64_t *result)
{
    uint8_t before[DETOUR_SIZE];
    struct detour detour;
    if (!injector->detour)
        return error_new("its code has no spare bytes from which to call %s", what);
    if (!injector->thread->is_held ||
        !injector_read(injector, injector->detour, before, sizeof before) ||
        !prepare_detour(injector, call, text, &detour) || !take_detour(injector, &detour, result))
        return error_errno(injector->thread->is_held ? errno : ESRCH, "cannot make it call %s",
                           what);
    injector_write(injector, injector->detour, before, sizeof before);
    if (-*result && -*result <= LARGEST_ERRNO)
        return error_errno((int)-*result, "%s failed in it", what);
    return NULL;
}

bool injector_exec_again(const struct injector *injector, const char *path)
{
    struct saved_registers registers;
    uint64_t count = 0; /* a new stack holds argc, then argv and the environment */
    if (!injector->detour || !saved_registers_read(injector->thread->tid, &registers) ||
        !injector_read(injector, stopped_sp(&registers), &count, sizeof count))
        return false;
    const uint64_t arguments = stopped_sp(&registers) + sizeof count;
    const struct system_call call = {SYS_execve,
                                     {0, arguments, arguments + (count + 1) * sizeof count}};
    struct detour detour;
    return prepare_detour(injector, call, path, &detour) &&
           saved_registers_write(injector->thread->tid, &detour.detoured);
}
