#include "target/privileged_exec.h"

#include "target/call_stub.h"
#include "target/memory.h"
#include "target/proc.h"

#include <elf.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

bool program_is_privileged(const char *path)
{
    struct stat file;
    if (geteuid() == 0 || stat(path, &file) != 0)
        return false;
    return ((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
           ((file.st_mode & S_ISGID) && file.st_gid != getegid()) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

bool privileged_exec_repeat(pid_t tid, const struct user_regs_struct *saved)
{
    const int64_t number = stopped_call_number(saved);
    if ((number != SYS_execve && number != SYS_execveat) || stopped_call_result(saved) != 0)
        return false;
    char program[64];
    snprintf(program, sizeof program, "/proc/%d/exe", tid);
    /* A new stack holds the count of arguments, the arguments and the environment. */
    const uint64_t sp = stopped_sp(saved);
    uint64_t count = 0;
    if (!program_is_privileged(program) ||
        target_read(tid, sp, &count, sizeof count) != sizeof count)
        return false;
    struct transfer_frame frame;
    transfer_frame_save(saved, &frame);
    const uint64_t stub = call_stub_install(tid);
    const uint64_t place = call_stub_frame_place(saved, sizeof frame);
    if (!stub || !target_write(tid, place, &frame, sizeof frame))
        return false;

    struct user_regs_struct next = *saved;
    stopped_call_set_argument(&next, 0, proc_auxiliary_value(tid, AT_EXECFN));
    stopped_call_set_argument(&next, 1, sp + sizeof count);
    stopped_call_set_argument(&next, 2, sp + (count + 2) * sizeof count);
    transfer_stub_enter(&next, SYS_execve, stub, place);
    return ptrace(PTRACE_SETREGS, tid, 0, &next) == 0;
}
