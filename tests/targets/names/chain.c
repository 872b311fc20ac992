/* Usage: chain [MICROSECONDS [COMMAND]]. Rests under two inlined calls. A shell command runs
 * between two such rests. */
#include "rest.h"

static volatile unsigned pause_us = REST_US;

INLINED void middle(void)
{
    rest(pause_us); /* @middle */
    STAY();
}

/* It stands just before `hidden`, and would lend it its name if the nearest export counted. */
APART void exported(void)
{
    pause_us = REST_US;
}

APART static void hidden(void)
{
    middle(); /* @hidden */
    STAY();
}

int main(int count, char **words)
{
    exported();
    if (count > 1)
        pause_us = (unsigned)atoi(words[1]);
    for (int round = count > 2 ? 0 : 1; round < 2; round++) {
        hidden();                                /* @main */
        if (round == 0 && system(words[2]) != 0) /* NOLINT(cert-env33-c) */
            return 1;
    }
    return 0;
}
