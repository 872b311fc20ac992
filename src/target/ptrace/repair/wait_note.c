#include "target/ptrace/repair/wait_note.h"

#include "base/hash.h"
#include "target/memory.h"
#include "target/proc.h"
#include "target/ptrace/repair/call_stub.h"

struct note {
    uint64_t call;   /* a hash */
    uint64_t sleeps; /* the thread's count of them at its next stop, which is one too */
    uint64_t began_ns;
};

static uint64_t hash_call(pid_t tid, const struct saved_registers *wait)
{
    uint64_t hash = hash_combine(hash_combine((uint64_t)tid, stopped_pc(wait)),
                                 (uint64_t)stopped_call_number(wait));
    for (unsigned i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
        hash = hash_combine(hash, stopped_call_argument(wait, i));
    return hash;
}

void wait_note_leave(pid_t tid, const struct saved_registers *wait, uint64_t began_ns)
{
    struct proc_status status;
    if (!proc_read_status(tid, &status) || (status.state != 'S' && status.state != 't'))
        return;
    const bool has_yet_to_sleep = status.state == 't';
    const struct note note = {hash_call(tid, wait), status.sleeps + has_yet_to_sleep + 1, began_ns};
    target_write(tid, call_stub_frame_place(wait, sizeof note), &note, sizeof note);
}

uint64_t wait_note_find(pid_t tid, const struct saved_registers *wait)
{
    struct note note;
    struct proc_status status;
    const bool is_valid = target_read(tid, call_stub_frame_place(wait, sizeof note), &note,
                                      sizeof note) == sizeof note &&
                          note.call == hash_call(tid, wait) && proc_read_status(tid, &status) &&
                          status.sleeps == note.sleeps;
    return is_valid ? note.began_ns : 0;
}
