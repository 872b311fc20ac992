/* Usage: deny SYSCALL[,SYSCALL...] COMMAND [ARG...]
 * Runs the command under a seccomp filter that fails those calls, as container runtimes do. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
    const char *name;
    unsigned number;
} calls[] = {
    {"perf_event_open", SYS_perf_event_open},
    {"ptrace", SYS_ptrace},
    {"process_vm_readv", SYS_process_vm_readv},
    {"process_vm_writev", SYS_process_vm_writev},
    {"personality", SYS_personality},
    {"memfd_create", SYS_memfd_create},
    {"pidfd_getfd", SYS_pidfd_getfd},
    {"mbind", SYS_mbind},
    {"move_pages", SYS_move_pages},
};

static int deny(unsigned number)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof filter / sizeof filter[0], filter};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char **argv)
{
    const size_t count = sizeof calls / sizeof calls[0];
    if (argc < 3)
        return 125;
    for (const char *name = strtok(argv[1], ","); name; name = strtok(NULL, ",")) {
        size_t i = 0;
        while (i < count && strcmp(calls[i].name, name) != 0)
            i++;
        if (i == count || deny(calls[i].number) != 0) {
            fprintf(stderr, "deny: cannot deny %s\n", name);
            return 125;
        }
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
