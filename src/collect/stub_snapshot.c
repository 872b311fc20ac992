#include "collect/stub_snapshot.h"

#include "base/text.h"
#include "target/memory.h"
#include "target/ptrace/repair/call_stub.h"

bool snapshot_is_in_call_stub(const struct snapshot *snapshot)
{
    const uint64_t pc = snapshot->registers.value[REGISTER_PC];
    const struct module *const module =
        call_stub_could_be_at(pc) ? address_space_find(&snapshot->thread->process->space, pc)
                                  : NULL;
    return module && module->file && module->file->image &&
           text_equal(module->file->path, "[vdso]") &&
           pc - module->bias >= image_info(module->file->image)->end;
}

struct snapshot snapshot_without_call_stub(struct snapshot snapshot)
{
    const uint64_t sp = snapshot.registers.value[REGISTER_SP];
    struct transfer_frame frame;
    if (snapshot.stack_size >= sizeof frame)
        memcpy(&frame, snapshot.stack, sizeof frame);
    else if (!snapshot.is_still ||
             target_read(snapshot.thread->tid, sp, &frame, sizeof frame) != sizeof frame)
        return snapshot;
    transfer_frame_unwind(&frame, &snapshot.registers);
    const size_t skipped = MIN(snapshot.registers.value[REGISTER_SP] - sp, snapshot.stack_size);
    snapshot.stack = skipped ? snapshot.stack + skipped : snapshot.stack;
    snapshot.stack_size -= skipped;
    return snapshot;
}
