/* What another process's descriptors are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { PROTOCOL_NAME_SIZE = 32 };

struct socket_kind {
    bool is_socket, is_stream;
    bool is_local; /* AF_UNIX */
};

/* Its path, or a name such as "pipe:[1234]"; NULL if it is not open. The caller frees it. None of
 * these three waits for the file system. */
char *descriptor_link(pid_t tid, int fd);
bool descriptor_is_open_for(pid_t tid, int fd, bool writing);
bool descriptor_is_pipe(pid_t tid, int fd);

bool descriptor_is_blocking(pid_t tid, int fd);
struct socket_kind descriptor_socket(pid_t tid, int fd);
/* Such as "TCP", "UDPv6" or "UNIX-STREAM"; "" if unknown. */
void descriptor_protocol(pid_t tid, int fd, char out[PROTOCOL_NAME_SIZE]);
/* `getsockopt` at SOL_SOCKET. It needs `pidfd_getfd`, which containers often deny. */
bool descriptor_socket_option(pid_t tid, int fd, int option, void *value, size_t size);
