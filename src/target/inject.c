#include "target/inject.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum { SYSCALL_STOP = SIGTRAP | 0x80, LARGEST_ERRNO = 4095 };

/* What goes on the thread's stack. */
struct scratch {
    struct detour_frame frame;
    char text[32];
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
            module->end - code_end < PAGE_SIZE)
            return module->end - DETOUR_SIZE;
    }
    return 0;
}

/* Runs the thread to the end of its next system call. All signals but the stopping ones are
 * blocked, and the kernel remembers such a stop for when the thread is let go. */
static bool run_one_call(const struct injector *injector)
{
    long signal = 0;
    for (int stops = 0; stops < 2;) {
        if (ptrace(PTRACE_SYSCALL, injector->thread->tid, 0, signal) != 0)
            return false;
        const int status = tracer_await(injector->tracer, injector->thread);
        if (status < 0)
            return false;
        stops += WSTOPSIG(status) == SYSCALL_STOP;
        signal = WSTOPSIG(status) == SYSCALL_STOP || status >> 16 ? 0 : WSTOPSIG(status);
    }
    return true;
}

static bool set_signal_mask(const struct tracee *thread, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof mask, &mask) == 0;
}

/* The order of these steps leaves a thread that can finish alone after each of them. */
static bool take_detour(const struct injector *injector, const struct user_regs_struct *saved,
                        const struct user_regs_struct *detoured, uint64_t mask, uint64_t *result)
{
    struct tracee *const thread = injector->thread;
    struct user_regs_struct after;
    thread->is_held = false;
    if (!tracee_write_registers(thread, detoured) || !set_signal_mask(thread, UINT64_MAX) ||
        !run_one_call(injector) || !tracee_read_registers(thread, &after))
        return false;
    *result = after.rax;
    /* Only from this kind of stop does the kernel restart the call that the thread was in. */
    return tracer_settle(injector->tracer, thread) && set_signal_mask(thread, mask) &&
           tracee_write_registers(thread, saved);
}

static bool call_with_detour(const struct injector *injector, struct system_call call,
                             const char *text, uint64_t *result)
{
    struct user_regs_struct saved;
    uint64_t mask = 0, resume = 0;
    if (!tracee_read_registers(injector->thread, &saved) ||
        ptrace(PTRACE_GETSIGMASK, injector->thread->tid, sizeof mask, &mask) != 0)
        return false;
    struct scratch scratch = {thread_detour_frame(&saved, mask, &resume)};
    const uint64_t frame = (saved.rsp - RED_ZONE - sizeof scratch) & ~UINT64_C(15);
    if (text) {
        strncpy(scratch.text, text, sizeof scratch.text - 1);
        call.arguments[0] = frame + offsetof(struct scratch, text);
    }
    struct stub_writer code = {injector->detour};
    stub_write_detour(&code, resume);
    const struct user_regs_struct detoured =
        thread_detour_registers(&saved, injector->detour, frame, &call);
    const bool is_done =
        injector_write(injector, frame, &scratch, sizeof scratch) &&
        injector_write(injector, code.address, code.bytes.items, code.bytes.count) &&
        take_detour(injector, &saved, &detoured, mask, result);
    vector_deinit(&code.bytes);
    return is_done;
}

struct error *injector_call(const struct injector *injector, const char *what,
                            struct system_call call, const char *text, uint64_t *result)
{
    uint8_t before[DETOUR_SIZE];
    if (!injector->detour)
        return error_new("its code has no spare bytes from which to call %s", what);
    if (!injector->thread->is_held ||
        !injector_read(injector, injector->detour, before, sizeof before) ||
        !call_with_detour(injector, call, text, result))
        return error_errno(injector->thread->is_held ? errno : ESRCH, "cannot make it call %s",
                           what);
    injector_write(injector, injector->detour, before, sizeof before);
    if (-*result && -*result <= LARGEST_ERRNO)
        return error_errno((int)-*result, "%s failed in it", what);
    return NULL;
}
