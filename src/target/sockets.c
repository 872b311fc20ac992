#include "target/sockets.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "target/descriptor.h"
#include "target/proc.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

void socket_tables_deinit(struct socket_tables *tables)
{
    map_deinit(&tables->addresses);
    map_deinit(&tables->read);
    string_pool_deinit(&tables->words);
}

/* "0100007F:1F90" is in words of the machine's own order. NULL for port 0, or if malformed. */
static char *address_in_words(const char *column)
{
    enum { WORD_DIGITS = 8 };
    uint32_t words[4] = {0};
    const size_t digits = strcspn(column, ":"), count = digits / WORD_DIGITS;
    const unsigned long port = column[digits] ? strtoul(column + digits + 1, NULL, 16) : 0;
    if (!port || (count != 1 && count != COUNT_OF(words)))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *word = string_format("%.*s", WORD_DIGITS, column + i * WORD_DIGITS);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    char host[INET6_ADDRSTRLEN];
    inet_ntop(count == 1 ? AF_INET : AF_INET6, words, host, sizeof host);
    return string_format(count == 1 ? "%s:%lu" : "[%s]:%lu", host, port);
}

static void parse_line(struct socket_tables *tables, char *line, bool is_unix)
{
    enum { LOCAL = 1, REMOTE, UNIX_INODE = 6, INODE = 9 };
    const size_t inode_column = is_unix ? UNIX_INODE : INODE;
    const char *columns[INODE + 1];
    char *rest = NULL;
    for (size_t i = 0; i <= inode_column; i++)
        if (!(columns[i] = strtok_r(i ? NULL : line, " ", &rest)))
            return;
    const uint64_t inode = strtoull(columns[inode_column], NULL, 10);
    AUTO_FREE char *local = is_unix ? string_copy(rest ?: "") : address_in_words(columns[LOCAL]);
    AUTO_FREE char *remote = is_unix ? NULL : address_in_words(columns[REMOTE]);
    if (!local || !*local || !inode || inode == MAP_NO_KEY)
        return;
    AUTO_FREE char *words = string_format("%s%s%s", local, remote ? " to " : "", remote ?: "");
    map_insert(&tables->addresses, inode)->pointer =
        (void *)string_pool_intern(&tables->words, words);
}

void socket_tables_parse(struct socket_tables *tables, char *text, bool is_unix)
{
    while (text)
        parse_line(tables, strsep(&text, "\n"), is_unix);
}

static uint64_t unix_peer(uint64_t inode)
{
    const struct {
        struct nlmsghdr head;
        struct unix_diag_req body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                 {AF_UNIX, .udiag_states = UINT32_MAX, .udiag_ino = (uint32_t)inode,
                  .udiag_show = UDIAG_SHOW_PEER, .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr head;
        struct unix_diag_msg body;
        struct nlattr attribute;
        uint32_t peer;
    } reply;
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    const bool has_peer = fd >= 0 && send(fd, &request, sizeof request, 0) > 0 &&
                          recv(fd, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                          reply.head.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                          reply.attribute.nla_type == UNIX_DIAG_PEER;
    return !has_peer ? 0 : reply.peer ?: SOCKET_NOT_ACCEPTED;
}

static const char *table_of(const char *protocol)
{
    static const char *const tables[][2] = {
        {"TCP", "net/tcp"}, {"TCPv6", "net/tcp6"}, {"UDP", "net/udp"}, {"UDPv6", "net/udp6"}};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (text_equal(protocol, tables[i][0]))
            return tables[i][1];
    return text_starts_with(protocol, "UNIX") ? "net/unix" : NULL;
}

/* A table with more than some 7,000 sockets would blind the sampling for long. */
static char *read_start_of(pid_t tid, const char *table)
{
    enum { MOST_BYTES = 1 << 20 };
    AUTO_CLOSE int fd = proc_open(tid, table, O_RDONLY);
    char *const text = memory_resize(NULL, MOST_BYTES + 1, 1);
    size_t size = 0;
    for (ssize_t got; (got = read(fd, text + size, MOST_BYTES - size)) > 0;)
        size += (size_t)got;
    const char *const last_end = memrchr(text, '\n', size);
    text[last_end ? last_end - text : 0] = '\0';
    return text;
}

char *socket_describe(struct socket_tables *tables, pid_t tid, int fd, uint64_t inode,
                      uint64_t *peer)
{
    char protocol[PROTOCOL_NAME_SIZE];
    descriptor_protocol(tid, fd, protocol);
    const bool is_unix = text_starts_with(protocol, "UNIX");
    const char *const table = table_of(protocol);
    const uint64_t key = hash_combine(proc_namespace(tid, "net"), (uintptr_t)table) >> 1;
    if (table && !map_insert(&tables->read, key)->value++) {
        AUTO_FREE char *text = read_start_of(tid, table);
        socket_tables_parse(tables, text, is_unix);
    }
    *peer = is_unix ? unix_peer(inode) : 0;
    /* Only the listener's side of a Unix socket has the path. */
    const char *const address =
        map_pointer(&tables->addresses, inode) ?: map_pointer(&tables->addresses, *peer);
    const char *const family = is_unix ? "UNIX" : protocol;
    return address ? string_format("%s %s", family, address)
                   : string_format("%s%s%" PRIu64, family, *family ? " " : "", inode);
}
