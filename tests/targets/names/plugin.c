/* A library whose inner function is called NAME. It may delete the file DELETES. */
#include "rest.h"

#ifndef NAME
#define NAME unnamed
#endif

#ifdef DELETES
__attribute__((constructor)) static void delete_file(void)
{
    unlink(DELETES);
}
#endif

APART static void NAME(void)
{
#ifdef DELETES
    sleep(1);
#endif
    rest(REST_US);
}

void plugin_run(void)
{
    NAME();
    STAY();
}
