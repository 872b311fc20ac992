/* Prints "ready", and "caught" for each SIGTERM, until its input ends. With an argument, a second
 * one kills it. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void say_caught(int signal)
{
    (void)signal;
    if (write(STDOUT_FILENO, "caught\n", 7) != 7)
        _exit(1);
}

int main(int argc, char **argv)
{
    (void)argv;
    const int flags = argc > 1 ? (int)SA_RESETHAND : 0;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = say_caught, .sa_flags = flags}, NULL);
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        return 1;
    while (read(STDIN_FILENO, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    return 0;
}
