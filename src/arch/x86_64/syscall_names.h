#pragma once

#include <stdint.h>

/* The name of a system call in which threads commonly wait, or NULL. */
const char *syscall_name(int64_t number);
