/* A link-audit library that reports the lists it was given and the objects it saw. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

unsigned la_version(unsigned version)
{
    fprintf(stderr, "from=%s to=%s\n", getenv("PERFCNT_BINDFROM"), getenv("PERFCNT_BINDTO"));
    return version;
}

unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)lmid, (void)cookie;
    fprintf(stderr, "opened %s\n", map->l_name);
    return 0;
}
