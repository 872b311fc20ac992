/* The programs that probes could harm. Each error says why, as the end of a sentence. */
#pragma once

#include "image/image.h"

#include <sys/types.h>

MUST_USE struct error *refuse_image(struct image *image);
/* A seccomp filter that profkit does not share may kill for the calls that probes need. */
MUST_USE struct error *refuse_sandbox(pid_t tid);
/* For a traced process that has just exec'd: it did not get the privileges of its file. */
MUST_USE struct error *refuse_lost_privileges(pid_t pid);

/* What a program that can be probed may still notice, as the end of a sentence; or NULL. */
const char *probe_caveat(struct image *executable);
