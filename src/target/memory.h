/* Another process's memory. Both need the right to trace it, but neither needs it stopped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Returns how many bytes came before the first unreadable page. */
size_t target_read(pid_t tid, uint64_t address, void *buffer, size_t size);
/* The same as a `memory_reader`, whose context points at the thread's id. */
size_t target_reader(void *tid, uint64_t address, void *buffer, size_t size);
/* The same for several ranges, whose bytes follow each other in `buffer`, in one system call. */
size_t target_read_ranges(pid_t tid, const struct iovec *ranges, size_t count, void *buffer);
/* Writes only where the target itself could. */
bool target_write(pid_t tid, uint64_t address, const void *bytes, size_t size);
