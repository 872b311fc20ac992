/* Usage: own_errors reset|interrupted
 * Calls that fail for reasons of their own, just after an ignored signal has stopped them.
 * reset: the peer resets a connection during a long write, and the error is printed.
 * interrupted: a seccomp filter makes a call fail with EINTR, and the count of those is printed. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 20, PAUSE_US = 100000 };
static char bytes[64 << 20];

static _Noreturn void signal_and_reset(int listener)
{
    const int peer = accept(listener, NULL, NULL);
    recv(peer, bytes, 1, 0);
    usleep(PAUSE_US);
    kill(getppid(), SIGWINCH);
    usleep(PAUSE_US);
    _exit(0); /* with bytes unread */
}

static void write_until_reset(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0), own = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) ||
        connect(own, (struct sockaddr *)&address, sizeof address))
        _exit(1);
    if (fork() == 0)
        signal_and_reset(listener);
    while (write(own, bytes, sizeof bytes) > 0)
        continue;
    puts(strerror(errno));
    wait(NULL);
}

static void call_what_is_always_interrupted(void)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINTR),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    const struct timespec pause = {0, 2000000};
    sigset_t none;
    sigemptyset(&none);
    int interrupted = 0;
    for (int i = 0; i < ROUNDS; i++) {
        if (fork() == 0)
            _exit(usleep(500));
        sigtimedwait(&none, NULL, &pause);
        interrupted += syscall(SYS_getpgid, 0) < 0 && errno == EINTR;
        wait(NULL);
    }
    printf("%d\n", interrupted);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "reset") == 0)
        write_until_reset();
    else
        call_what_is_always_interrupted();
    return 0;
}
