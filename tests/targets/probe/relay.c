/* After a line of input, starts itself again and again, each time from a second thread and beside
 * a different number of others. The one argument is its own: it has a letter for each start. */
#include "probe/truth.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { STARTS = 100, FEWEST_IDLERS = 6, MORE_IDLERS = 5 };
static char *command[3], letters[STARTS + 1];
static volatile long calls;

PROBED void counted(void)
{
    calls++;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *start_again(void *unused)
{
    usleep(1000); /* the others fall asleep, and so all end at once */
    CHECK(execv(command[0], command) == 0);
    return unused;
}

int main(int argc, char **argv)
{
    const size_t starts = argc > 1 ? strlen(argv[1]) : 0;
    if (!starts)
        pause_for_test();
    counted();
    if (starts == STARTS) {
        expect_calls("counted", STARTS + 1);
        return 0;
    }
    command[0] = argv[0];
    command[1] = memset(letters, 'x', starts + 1);
    pthread_t thread;
    for (size_t i = 0; i < FEWEST_IDLERS + starts % MORE_IDLERS; i++)
        CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, start_again, NULL) == 0);
    pause();
}
