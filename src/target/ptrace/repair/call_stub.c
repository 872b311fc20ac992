#include "target/ptrace/repair/call_stub.h"

#include "arch/arch.h"
#include "target/memory.h"
#include "target/proc.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum {
    STUB_ROOM = 96,
    /* The room after this one may hold the stub of an older profkit, whose frame differs. */
    STUB_FROM_END = 2 * STUB_ROOM,
    STACK_ALIGNMENT = 16,
};

uint64_t call_stub_install(pid_t tid)
{
    const uint64_t vdso = proc_auxiliary_value(tid, AT_SYSINFO_EHDR);
    Elf64_Ehdr header;
    if (!vdso || target_read(tid, vdso, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    const uint64_t page = (uint64_t)getpagesize();
    const uint64_t used = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    const uint64_t offset = (used + page - 1) / page * page - STUB_FROM_END;
    uint64_t wanted[STUB_ROOM / sizeof(uint64_t)] = {0};
    uint64_t found[COUNT_OF(wanted)];
    memcpy(wanted, transfer_stub_start,
           (uintptr_t)transfer_stub_end - (uintptr_t)transfer_stub_start);
    if (offset < used || target_read(tid, vdso + offset, found, sizeof found) != sizeof found)
        return 0;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (found[i] != wanted[i] &&
            (found[i] ||
             ptrace(PTRACE_POKETEXT, tid, vdso + offset + i * sizeof wanted[0], wanted[i])))
            return 0;
    return vdso + offset;
}

bool call_stub_could_be_at(uint64_t pc)
{
    return (pc + STUB_FROM_END) % (uint64_t)getpagesize() <= SYSCALL_SIZE;
}

uint64_t call_stub_frame_place(const struct saved_registers *saved, size_t size)
{
    return (stopped_sp(saved) - RED_ZONE_SIZE - size) / STACK_ALIGNMENT * STACK_ALIGNMENT;
}
