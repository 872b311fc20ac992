/* Rests in a thread whose name is the first argument. The test renames `odd` and this file. */
#include "rest.h"

#include <sys/prctl.h>

APART void odd(void)
{
    rest(REST_US);
}

int main(int count, char **words)
{
    prctl(PR_SET_NAME, words[count - 1]);
    odd();
    return 0;
}
