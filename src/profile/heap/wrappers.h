/* Tells the functions that ask for memory from those that only pass the request on. */
#pragma once

#include "profile/function_tree.h"

enum heap_role {
    HEAP_ROLE_SYSTEM, /* an allocator, a language's runtime or library, or a marker */
    HEAP_ROLE_HELPER, /* the program's own, with a name like an allocator's: `pool_alloc` */
    HEAP_ROLE_OWN,
};

enum heap_role heap_role_of(const struct named_function *function);
