/* Calls through registers: at a function's very start, and to bindings in a loop. */
#include "probe/truth.h"

#include <unistd.h>

enum { ROUNDS = 1000 };

/* It does some work, as the time of an empty function may be zero. */
PROBED int answers(void)
{
    for (int i = 0; i < ROUNDS; i++)
        BARRIER();
    return 1;
}

PROBED int calls_at_once(int (*function)(void))
{
    return function() + 1;
}

int (*volatile hook)(void) = answers;
gid_t (*volatile escaped)(void), (*volatile stored)(void) = getgid;

int main(int argc, char **argv)
{
    (void)argv;
    long sum = 0;
    for (int i = 0; i < ROUNDS * argc; i++)
        sum += calls_at_once(hook);
    for (int i = 0; i < 2 * ROUNDS * argc; i++)
        sum += getuid() == (uid_t)-1;
    escaped = getegid;
    sum += escaped() == (gid_t)-1 || stored() == (gid_t)-1;
    fprintf(stdout, "%ld\n", sum);
    return 0;
}
