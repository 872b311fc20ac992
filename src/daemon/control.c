#include "daemon/control.h"

#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define SOCKET_NAME ".control"

enum { SUCCESS = '+', FAILURE = '-' };
enum { MOST_SILENT_CLIENTS = 256, LONGEST_REPLY = 1 << 16 };

struct control {
    int database, listener, events;
    VECTOR(int) clients; /* accepted, and yet to speak; oldest first */
};

/* Through the descriptor, since a socket's address is too short for many paths. */
static struct sockaddr_un address_in(int database)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, database);
    return address;
}

static bool watch(const struct control *control, int fd)
{
    return epoll_ctl(control->events, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) == 0;
}

static bool start_listening(struct control *control)
{
    const struct sockaddr_un address = address_in(control->database);
    unlinkat(control->database, SOCKET_NAME, 0);
    /* The socket's own mode becomes that of its file. */
    return fchmod(control->listener, 0600) == 0 &&
           bind(control->listener, (const struct sockaddr *)&address, sizeof address) == 0 &&
           listen(control->listener, SOMAXCONN) == 0 && watch(control, control->listener);
}

struct error *control_create(const char *database, struct control **out)
{
    struct control *const control = memory_zeroed(1, sizeof *control);
    control->database = open(database, O_PATH | O_DIRECTORY | O_CLOEXEC);
    control->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    control->events = epoll_create1(EPOLL_CLOEXEC);
    if (!start_listening(control)) {
        const int errnum = errno;
        control_destroy(control);
        return error_errno(errnum, "cannot make the socket %s/" SOCKET_NAME, database);
    }
    *out = control;
    return NULL;
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    unlinkat(control->database, SOCKET_NAME, 0);
    vector_for_each (client, &control->clients)
        close(*client);
    vector_deinit(&control->clients);
    file_close(&control->events);
    file_close(&control->listener);
    file_close(&control->database);
    free(control);
}

int control_fd(const struct control *control)
{
    return control->events;
}

static int take_client(struct control *control, size_t index)
{
    int *const at = &control->clients.items[index];
    const int client = *at;
    memmove(at, at + 1, (--control->clients.count - index) * sizeof *at);
    epoll_ctl(control->events, EPOLL_CTL_DEL, client, NULL);
    return client;
}

static void accept_clients(struct control *control)
{
    for (size_t i = 0; i < MOST_SILENT_CLIENTS / 2; i++) {
        const int client = accept4(control->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client < 0)
            return;
        if (control->clients.count == MOST_SILENT_CLIENTS)
            close(take_client(control, 0));
        watch(control, client);
        vector_push(&control->clients, client);
    }
}

static struct error *check_sender(struct control_request *request)
{
    struct ucred sender;
    socklen_t size = sizeof sender;
    if (getsockopt(request->client, SOL_SOCKET, SO_PEERCRED, &sender, &size) != 0)
        return error_errno(errno, "cannot tell who is asking");
    request->pid = sender.pid;
    if (sender.uid != 0 && sender.uid != geteuid())
        return error_new("permission denied: dcpid obeys only its own user and root");
    return NULL;
}

bool control_receive(struct control *control, struct control_request *out)
{
    accept_clients(control);
    for (size_t i = 0; i < control->clients.count;) {
        *out = (struct control_request){0};
        const ssize_t size = recv(control->clients.items[i], out->text, sizeof out->text - 1, 0);
        if (size < 0 && errno == EAGAIN) {
            i++;
            continue;
        }
        out->client = take_client(control, i);
        struct error *const error = size > 0 ? check_sender(out) : error_new("no request came");
        if (!error)
            return true;
        control_reply(out->client, error, NULL);
        error_destroy(error);
    }
    return false;
}

void control_reply(int client, const struct error *error, const char *text)
{
    AUTO_FREE char *packet =
        string_format("%c%s", error ? FAILURE : SUCCESS, error ? error->message : text);
    send(client, packet, strlen(packet), MSG_NOSIGNAL);
    close(client);
}

static struct error *explain_failed_connection(const char *database, int errnum)
{
    if (errnum == ENOENT || errnum == ECONNREFUSED)
        return error_remedy(error_new("no dcpid is running on %s", database),
                            "Start one with 'profkit dcpid %s'.", database);
    struct error *const error = error_errno(errnum, "cannot reach the dcpid of %s", database);
    if (errnum == EACCES)
        return error_remedy(error, "It obeys only its own user and root.");
    return error;
}

struct error *control_ask(const char *database, const char *request, char **reply)
{
    AUTO_CLOSE int directory = open(database, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return explain_failed_connection(database, errno);
    const struct sockaddr_un address = address_in(directory);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
        return explain_failed_connection(database, errno);
    AUTO_FREE char *packet = memory_zeroed(LONGEST_REPLY + 1, 1);
    if (TEMP_FAILURE_RETRY(recv(fd, packet, LONGEST_REPLY, 0)) <= 0)
        return error_new("the dcpid of %s ended before it answered", database);
    if (packet[0] != SUCCESS)
        return error_new("%s", packet + 1);
    *reply = string_copy(packet + 1);
    return NULL;
}
