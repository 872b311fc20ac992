/* The addresses of other processes' sockets, from the kernel's tables. A copy of the descriptor
 * would tell too, but containers deny one, and it would keep the socket open for a moment. */
#pragma once

#include "base/map.h"
#include "base/string_pool.h"

#include <sys/types.h>

#define SOCKET_NOT_ACCEPTED (UINT64_MAX - 1)

/* What the tables said when they were first needed. All zeroes is an empty one. */
struct socket_tables {
    struct map addresses; /* an inode -> words in the pool */
    struct map read;      /* the namespaces and protocols of the tables so far */
    struct string_pool words;
};

void socket_tables_deinit(struct socket_tables *tables);
/* Adds the text of /proc/net/unix, or of one such as /proc/net/tcp6. It is parsed in place. */
void socket_tables_parse(struct socket_tables *tables, char *text, bool is_unix);

/* "TCP 10.0.0.1:4000 to 10.0.0.2:5432", "UNIX /run/db.sock", or the protocol and the inode. The
 * caller frees it. `*peer` gets the inode of a Unix socket's other end, which is known only in
 * profkit's own network namespace; else 0, or SOCKET_NOT_ACCEPTED if there will be one. */
char *socket_describe(struct socket_tables *tables, pid_t tid, int fd, uint64_t inode,
                      uint64_t *peer);
