/* Usage: transfers HOW SECONDS
 * Sends megabytes of a counting pattern to a child, each in one blocking call: HOW is write (to a
 * pipe), writev, send, sendmsg or sendfile. It prints "ready", and at the end the number of calls
 * that came back short. The child, which takes sockets with MSG_WAITALL, prints its own and the
 * number of wrong words. It fails if more than 1 KiB of its stack was used. SIGUSR2 ends it early.
 */
#include "timing.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PARTS = 256, WORDS = 1 << 18, SIZE = WORDS * sizeof(uint32_t) };

static uint32_t block[WORDS];

static void receive(int fd, int is_socket)
{
    long short_calls = 0, wrong = 0;
    for (;;) {
        for (size_t have = 0; have < SIZE;) {
            const ssize_t got = is_socket ? recv(fd, (char *)block + have, SIZE - have, MSG_WAITALL)
                                          : read(fd, (char *)block + have, SIZE - have);
            if (got <= 0) {
                printf("received short %ld wrong %ld\n", short_calls, wrong + (have != 0));
                exit(0);
            }
            have += got;
            short_calls += is_socket && have < SIZE;
        }
        for (uint32_t i = 0; i < WORDS; i++)
            wrong += block[i] != i;
    }
}

KEEP static ssize_t transfer(const char *how, int fd, int file)
{
    char *const bytes = (char *)block;
    static struct iovec parts[PARTS];
    for (size_t i = 0; i < PARTS; i++)
        parts[i] = (struct iovec){bytes + i * (SIZE / PARTS), SIZE / PARTS};
    if (strcmp(how, "writev") == 0)
        return writev(fd, parts, PARTS);
    if (strcmp(how, "send") == 0)
        return send(fd, bytes, SIZE, 0);
    if (strcmp(how, "sendmsg") == 0)
        return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = PARTS}, 0);
    return strcmp(how, "sendfile") == 0 ? sendfile(fd, file, &(off_t){0}, SIZE)
                                        : write(fd, bytes, SIZE);
}

/* Marks the stack well below the caller, or counts the marks that have gone. */
KEEP static long check_unused_stack(int is_marking)
{
    volatile char unused[16384];
    long changed = 0;
    for (size_t i = 0; i < sizeof unused - 1024; i++) {
        changed += !is_marking && unused[i] != 1;
        unused[i] = 1;
    }
    return changed;
}

int main(int argc, char **argv)
{
    sigset_t ending, pending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGUSR2);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    const int is_socket = argc > 1 && argv[1][0] == 's';
    int ends[2];
    if (argc < 3 || (is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)))
        return 2;
    const pid_t child = fork();
    close(ends[child == 0]);
    if (child == 0)
        receive(ends[0], is_socket);
    for (uint32_t i = 0; i < WORDS; i++)
        block[i] = i;
    const int file = memfd_create("pattern", 0);
    if (write(file, block, SIZE) != SIZE)
        return 2;
    puts("ready");
    fflush(stdout);

    long short_calls = 0;
    for (const double end = now() + argument(argc, argv, 2, 1);
         now() < end && !sigpending(&pending) && !sigismember(&pending, SIGUSR2);) {
        check_unused_stack(1);
        const ssize_t sent = transfer(argv[1], ends[1], file);
        if (check_unused_stack(0))
            return 3;
        /* The right way to go on, so that a wrong count shows as wrong data. */
        if (sent < 0 || (sent < SIZE && ++short_calls &&
                         write(ends[1], (char *)block + sent, SIZE - sent) != SIZE - sent))
            return 1;
    }
    close(ends[1]);
    waitpid(child, NULL, 0);
    printf("sent short %ld\n", short_calls);
    return 0;
}
