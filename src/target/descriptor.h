/* What another process's descriptors are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct socket_kind {
    bool is_socket, is_stream;
    bool is_local; /* AF_UNIX */
};

bool descriptor_is_blocking(pid_t tid, int fd);
struct socket_kind descriptor_socket(pid_t tid, int fd);
/* `getsockopt` at SOL_SOCKET. It needs `pidfd_getfd`, which containers often deny. */
bool descriptor_socket_option(pid_t tid, int fd, int option, void *value, size_t size);
