#include "target/ptrace/privileged_exec.h"

#include "base/notice.h"
#include "target/memory.h"
#include "target/proc.h"
#include "target/ptrace/repair/call_stub.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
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

/* The name that was executed, unless that was a script: its interpreter's is the first argument. */
static uint64_t program_name(pid_t tid, const char *program, uint64_t arguments)
{
    const uint64_t executed = proc_auxiliary_value(tid, AT_EXECFN);
    char name[PATH_MAX] = {0};
    target_read(tid, executed, name, sizeof name - 1);
    AUTO_FREE char *path =
        string_format("/proc/%d/%s/%s", tid, name[0] == '/' ? "root" : "cwd", name);
    struct stat named, running;
    uint64_t first = 0;
    const bool is_script =
        stat(path, &named) == 0 && stat(program, &running) == 0 && named.st_ino != running.st_ino;
    return is_script && target_read(tid, arguments, &first, sizeof first) == sizeof first
               ? first
               : executed;
}

bool privileged_exec_repeat(pid_t tid, const struct saved_registers *saved)
{
    const int64_t number = stopped_call_number(saved);
    if ((number != SYS_execve && number != SYS_execveat) || stopped_call_result(saved) != 0)
        return false;
    char program[64];
    snprintf(program, sizeof program, "/proc/%d/exe", tid);
    /* A new stack holds the count of arguments, the arguments and the environment. */
    const uint64_t sp = stopped_sp(saved);
    uint64_t count = 0;
    if (access(program, F_OK) != 0 && errno == EACCES)
        notice("process %d started an unreadable program during a stop; if that is set-uid, it "
               "runs without its privileges (--no-stop avoids this)",
               tid);
    if (!program_is_privileged(program) ||
        target_read(tid, sp, &count, sizeof count) != sizeof count)
        return false;
    struct transfer_frame frame;
    transfer_frame_save(saved, &frame);
    const uint64_t stub = call_stub_install(tid);
    const uint64_t place = call_stub_frame_place(saved, sizeof frame);
    if (!stub || !target_write(tid, place, &frame, sizeof frame))
        return false;

    struct saved_registers next = *saved;
    stopped_call_set_argument(&next, 0, program_name(tid, program, sp + sizeof count));
    stopped_call_set_argument(&next, 1, sp + sizeof count);
    stopped_call_set_argument(&next, 2, sp + (count + 2) * sizeof count);
    transfer_stub_enter(&next, SYS_execve, stub, place);
    return saved_registers_write(tid, &next);
}
