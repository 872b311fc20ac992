/* A parent with live blocks, and children in turn that free those, keep their own, exec and crash.
 * The argument is the number of children that keep a block. */
#include "heap/own_books.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20 };

SITE struct block in_parent(void)
{
    return TAKE(3 * MEGABYTE);
}

SITE void in_child(void)
{
    TAKE(2 * MEGABYTE);
}

SITE void before_exec(void)
{
    TAKE(MEGABYTE);
}

SITE void after_exec(void)
{
    TAKE(5000);
}

SITE void before_crash(void)
{
    TAKE(7000);
}

static int is_child(void)
{
    const pid_t child = fork();
    return !child || waitpid(child, NULL, 0) != child;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        after_exec();
        return 0;
    }
    const struct block inherited = in_parent();
    for (int left = atoi(arguments[1]); left; left--) {
        if (is_child()) {
            give(inherited);
            in_child();
            _exit(0);
        }
    }
    if (is_child()) {
        before_exec();
        execl(arguments[0], arguments[0], NULL);
    }
    before_crash();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    raise(SIGSEGV);
}
