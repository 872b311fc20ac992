/* Usage: step-stacks STEPS PROFILE COMMAND [ARG...]
 * Runs the command until it stops itself, and then saves its stack at each of so many instructions.
 * Sampling would seldom meet the one instruction at which a runtime's frames are half linked. */
#include "collect/stack_walker.h"
#include "profile/keys.h"
#include "profile/pprof/pprof.h"

#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool has_stopped(pid_t pid)
{
    int status = 0;
    return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);
}

static pid_t run_until_stop(char **command)
{
    const pid_t pid = fork();
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(*command, command);
        _exit(127);
    }
    return has_stopped(pid) && !ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL) &&
                   !ptrace(PTRACE_CONT, pid, NULL, NULL) && has_stopped(pid)
               ? pid
               : 0;
}

int main(int count, char **words)
{
    const pid_t pid = count > 3 ? run_until_stop(words + 3) : 0;
    struct process_tree tree = {0};
    struct profile *const profile = profile_create();
    struct symbolizer *symbolizer = NULL;
    struct stack_walker *const walker = stack_walker_create(&tree);
    if (!pid || !process_tree_adopt(&tree, pid) ||
        symbolizer_create(profile, &(struct symbolizer_options){.skip_lines = true}, &symbolizer))
        return 1;
    profile_add_value_type(profile, VALUE_SAMPLES, "count");
    stack_walker_use_runtimes(walker, (struct runtime_options){0}, NULL);
    stack_walker_write_to(walker, profile, symbolizer);
    for (long left = strtol(words[1], NULL, 10); left > 0; left--) {
        struct snapshot snapshot = {process_tree_thread(&tree, pid), .is_still = true};
        struct saved_registers saved;
        if (ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL) || !has_stopped(pid) ||
            ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){&saved, sizeof saved}))
            return 1;
        registers_from_ptrace(&saved, &snapshot.registers);
        ++*profile_intern_sample(profile, stack_walker_capture(walker, &snapshot).token, 0);
    }
    symbolizer_resolve(symbolizer);
    FILE *const file = fopen(words[2], "w");
    if (file)
        pprof_write(profile, file);
    return !file || fclose(file);
}
