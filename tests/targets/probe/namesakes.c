/* Compiled twice, once with OTHER: two static functions of one name, and an alias. */
#include "probe/truth.h"

static PROBED void helper(void)
{
    BARRIER();
}

#ifdef OTHER
PROBED void other(void)
{
    helper();
    helper();
    BARRIER();
}

void other_alias(void) __attribute__((alias("other")));
#else
void other(void), other_alias(void);

int main(void)
{
    helper();
    other();
    other_alias();
    return 0;
}
#endif
