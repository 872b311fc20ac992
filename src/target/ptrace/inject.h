/* Changes a traced process from outside: writes to its code, and system calls made in its name. */
#pragma once

#include "arch/arch.h"
#include "target/address_space.h"
#include "target/ptrace/tracer.h"

struct injector {
    struct tracer *tracer;
    struct tracee *thread; /* held */
    int memory;            /* its /proc/ID/mem */
    uint64_t detour;       /* DETOUR_SIZE executable bytes that nothing else uses */
};

MUST_USE struct error *injector_open(struct tracer *tracer, struct tracee *thread,
                                     struct injector *out);
void injector_close(struct injector *injector);

bool injector_read(const struct injector *injector, uint64_t address, void *bytes, size_t size);
/* Also where the target itself may not write. */
bool injector_write(const struct injector *injector, uint64_t address, const void *bytes,
                    size_t size);

/* A place for the detour between the end of some module's code and the end of its page, or 0. */
uint64_t injector_find_slack(const struct address_space *space);

/* Makes the thread do a system call, and leaves it held as it was. With `text`,
 * the first argument is the address of a copy. `what` names the call in an error. */
MUST_USE struct error *injector_call(const struct injector *injector, const char *what,
                                     struct system_call call, const char *text, uint64_t *result);

/* For a thread that has just exec'd: it does so again once it runs, or else carries on. */
bool injector_exec_again(const struct injector *injector, const char *path);
