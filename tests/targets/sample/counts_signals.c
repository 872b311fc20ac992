/* Prints "ready", and "caught" for each SIGTERM, until its input ends. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void say_caught(int signal)
{
    (void)signal;
    if (write(STDOUT_FILENO, "caught\n", 7) != 7)
        _exit(1);
}

int main(void)
{
    signal(SIGTERM, say_caught);
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        return 1;
    while (read(STDIN_FILENO, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    return 0;
}
