/* A fault in an instruction that has moved to a stub.
 *
 * Its handler may unwind from the address, look it up, or go on at or after it, in ways that no
 * tracer sees. Only the original code is right for all of that. So the fault is discarded, the
 * window is put back, and the thread faults again where the instruction belongs. If the handler
 * returns to that instruction, the thread goes on in the stub, and the window is patched again. */
#include "base/file.h"
#include "image/symbols.h"
#include "probe/engine/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ptrace.h>

/* Each time costs the process two holds, and each call costs the thread two stops. */
enum { MOST_TIMES_PATCHED_AGAIN = 1000, MOST_CALLS_OF_HANDLER = 32 };

bool faults_is_put_back(const struct tracee *thread, const struct known_object *known,
                        const struct window *window)
{
    uint8_t now[HOP_SIZE];
    size_t size = 0;
    const uint8_t *const original = image_bytes_at(known->object.file->image, window->start, &size);
    AUTO_CLOSE int memory = proc_open(thread->tid, "mem", O_RDONLY);
    return size >= sizeof now &&
           pread(memory, now, sizeof now, (off_t)(known->object.bias + window->start)) ==
               sizeof now &&
           memcmp(now, original, sizeof now) == 0;
}

/* Only such a signal comes again if it is discarded. */
static bool is_raised_by_instruction(const siginfo_t *info)
{
    return info->si_code > 0 && !(info->si_signo == SIGBUS && info->si_code == BUS_MCEERR_AO);
}

void faults_await_return(struct tracee *thread, struct handled_fault fault)
{
    struct probed_thread *const probed = thread->data;
    const bool is_taken = probed->fault.calls_left && probed->fault.is_patched;
    if (!fault.is_patched &&
        (is_taken || probed->process->faults.patched_again >= MOST_TIMES_PATCHED_AGAIN))
        return;
    probed->fault = fault;
    probed->fault.calls_left = MOST_CALLS_OF_HANDLER;
    tracer_watch_call(thread);
}

enum signal_verdict faults_judge(struct probe_engine *engine, struct tracee *thread,
                                 struct saved_registers registers)
{
    struct probed_process *const process = engine_process_of(thread);
    const uint64_t pc = stopped_pc(&registers);
    const struct known_object *const known = process_object_with_stub(process, pc);
    siginfo_t info;
    /* One that is being let go must fault once more to die, and so must stay where it is. */
    if (!known || !thread->stays_traced || ptrace(PTRACE_GETSIGINFO, thread->tid, 0, &info) != 0 ||
        !is_raised_by_instruction(&info))
        return SIGNAL_DELIVER;
    const uint64_t origin = process_origin_of(process, known, pc);
    const bool has_handler = proc_has_handler(thread->tid, info.si_signo);
    if (origin && (!has_handler ||
                   faults_is_put_back(thread, known, patch_window_with(known->patch, origin)))) {
        if ((uintptr_t)info.si_addr == pc)
            info.si_addr = (void *)(known->object.bias + origin);
        ptrace(PTRACE_SETSIGINFO, thread->tid, 0, &info);
        thread_set_pc(&registers, known->object.bias + origin);
        saved_registers_write(thread->tid, &registers);
        faults_await_return(
            thread, (struct handled_fault){pc, stopped_pc(&registers), stopped_sp(&registers)});
    } else if (origin && !process->faults.keeps_its_windows) {
        process->faults.to_put_back = process->faults.to_put_back ?: pc;
        tracer_ask_for_hold(&engine->tracer, process);
        return SIGNAL_DISCARD;
    } else if (has_handler) {
        engine_warn(
            engine,
            "A handler of SIG%s was given an address in a probe. If it unwinds from that or "
            "looks it up, it fails; leave the faulting function out then.",
            sigabbrev_np(info.si_signo));
    }
    return SIGNAL_DELIVER;
}

void faults_see_return(struct probe_engine *engine, struct tracee *thread)
{
    struct probed_thread *const probed = thread->data;
    struct saved_registers registers;
    if (!probed || !probed->fault.calls_left || !saved_registers_read(thread->tid, &registers))
        return;
    struct handled_fault *const fault = &probed->fault;
    const bool is_from_handler = stopped_call_number(&registers) < 0;
    if (!is_from_handler || stopped_pc(&registers) != fault->origin ||
        stopped_sp(&registers) != fault->sp) {
        if (fault->is_patched || --fault->calls_left)
            tracer_watch_call(thread);
        return;
    }
    fault->calls_left = 0;
    struct probed_process *const process = probed->process;
    if (!fault->is_patched && (process->faults.last_put_back != fault->stub ||
                               !tracer_ask_for_hold(&engine->tracer, process)))
        return;
    thread_set_pc(&registers, fault->stub);
    saved_registers_write(thread->tid, &registers);
    process->faults.wants_patch_again |= !fault->is_patched;
}

static void warn_of_loss(struct probe_engine *engine, struct image *image, uint64_t address)
{
    struct image_symbol function;
    AUTO_FREE char *name = image_function_at(image, address, &function)
                               ? image_symbol_display_name(image, &function)
                               : string_format("%#" PRIx64, address);
    engine_warn(engine,
                "The figures of %s (in %s) may be wrong: a probe was out of it for some time, "
                "for the handler of a fault to find the original code.",
                name, image_info(image)->name);
}

/* A window, and those whose slots lie in it, which go and come with it. */
struct window_group {
    const struct known_object *known;
    const struct region *region;
    VECTOR(const struct window *) windows;
    struct write_list writes;
};

static void window_group_deinit(struct window_group *group)
{
    vector_deinit(&group->windows);
    vector_deinit(&group->writes);
}

static bool has_window(const struct window_group *group, const struct window *window)
{
    vector_for_each (member, &group->windows)
        if (*member == window)
            return true;
    return false;
}

static bool has_write_at(const struct window_group *group, uint64_t address)
{
    vector_for_each (member, &group->windows)
        if ((*member)->start == address ||
            ((*member)->form == WINDOW_HOP && (*member)->slot == address))
            return true;
    return false;
}

static bool find_group(const struct held_process *held, uint64_t stub, struct window_group *out)
{
    const struct known_object *const known = process_object_with_stub(held->process, stub);
    const uint64_t origin = known ? process_origin_of(held->process, known, stub) : 0;
    if (!origin)
        return false;
    out->known = known;
    out->region = &held->process->regions.items[known->region];
    vector_push(&out->windows, patch_window_with(known->patch, origin));
    for (size_t i = 0; i < out->windows.count; i++) {
        const struct window *const window = out->windows.items[i];
        vector_for_each (other, &known->patch->windows)
            if (other->form == WINDOW_HOP && other->slot + JUMP_SIZE > window->start &&
                other->slot < window->end && !has_window(out, other))
                vector_push(&out->windows, other);
    }
    AUTO_FREE struct write_list journal = {0};
    region_read_journal(&held->injector, out->region, &journal);
    vector_for_each (write, &journal)
        if (has_write_at(out, write->address - known->object.bias))
            vector_push(&out->writes, *write);
    return true;
}

static void put_back(struct probe_engine *engine, struct held_process *held)
{
    struct process_faults *const faults = &held->process->faults;
    CLEANUP(window_group_deinit) struct window_group group = {0};
    if (!find_group(held, faults->to_put_back, &group))
        return;
    vector_for_each (window, &group.windows)
        if ((*window)->has_actions)
            warn_of_loss(engine, group.known->object.file->image, (*window)->start);
    positions_undo(&held->injector, &held->positions, group.region, &group.writes);
    faults->last_put_back = faults->to_put_back;
    faults->keeps_its_windows =
        !faults_is_put_back(held->injector.thread, group.known, group.windows.items[0]);
}

/* Another thread may be in the original code, or in a handler that has been shown it. */
static bool is_occupied(const struct held_process *held, const struct window_group *group)
{
    vector_for_each (position, &held->positions) {
        const uint64_t address = position->pc - group->known->object.bias;
        vector_for_each (window, &group->windows)
            if (address >= (*window)->start && address < (*window)->end)
                return true;
    }
    return false;
}

static void patch_again(struct held_process *held)
{
    struct process_faults *const faults = &held->process->faults;
    CLEANUP(window_group_deinit) struct window_group group = {0};
    if (!find_group(held, faults->last_put_back, &group) || is_occupied(held, &group))
        return;
    writes_apply(&held->injector, &group.writes);
    faults->last_put_back = 0;
    faults->patched_again++;
}

void faults_leave_stubs(struct held_process *held)
{
    AUTO_FREE struct diversion_list to_origins = {0};
    vector_for_each (position, &held->positions) {
        const struct known_object *const known =
            process_object_with_stub(held->process, position->pc);
        const uint64_t origin = known ? process_origin_of(held->process, known, position->pc) : 0;
        if (!origin ||
            !faults_is_put_back(position->thread, known, patch_window_with(known->patch, origin)))
            continue;
        to_origins.count = 0;
        vector_push(&to_origins, {position->pc, known->object.bias + origin});
        positions_divert(&held->injector, &held->positions, &to_origins);
    }
}

bool faults_want_hold(const struct probed_process *process)
{
    return process->faults.to_put_back || process->faults.wants_patch_again;
}

static struct probed_process *find_faulting(const struct probe_engine *engine)
{
    map_for_each (entry, &engine->tracer.core.threads) {
        struct probed_process *const process = engine_process_of(entry->pointer);
        if (process && faults_want_hold(process))
            return process;
    }
    return NULL;
}

static void change_windows(struct probe_engine *engine, struct probed_process *process)
{
    struct process_faults *const faults = &process->faults;
    CLEANUP(held_process_deinit) struct held_process held = {process};
    tracer_hold(&engine->tracer, process);
    struct error *const error = held_process_init(&engine->tracer, &held);
    if (error)
        faults->keeps_its_windows = true;
    if (!error && faults->wants_patch_again)
        patch_again(&held);
    if (!error && faults->to_put_back)
        put_back(engine, &held);
    error_destroy(error);
    faults->to_put_back = 0;
    faults->wants_patch_again = false;
}

void faults_change_windows(struct probe_engine *engine)
{
    for (struct probed_process *process; (process = find_faulting(engine));) {
        process->users++;
        change_windows(engine, process);
        process_release(process);
    }
    tracer_resume_all(&engine->tracer);
}
