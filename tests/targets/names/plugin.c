/* A library whose inner function is called NAME. */
#include "rest.h"

#ifndef NAME
#define NAME unnamed
#endif

APART static void NAME(void)
{
    rest(REST_US);
}

void plugin_run(void)
{
    NAME();
    STAY();
}
