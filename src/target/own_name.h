/* The name under which one of profkit's helper processes is listed. */
#pragma once

/* Replaces its name and command line, so that `pkill -f profkit` does not reach it. That overwrites
 * the kernel's `argv`, so `main` works with a copy. */
void own_name_hide(const char *name);
