#include "base/notice_relay.h"

#include "base/line_output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

static void *pass_on(void *context)
{
    const struct notice_relay *const relay = context;
    CLEANUP(line_output_deinit) struct line_output output;
    line_output_init(&output, STDERR_FILENO);
    for (;;) {
        char *const room = line_output_reserve(&output, PIPE_BUF);
        const ssize_t size = read(relay->reading_end, room, PIPE_BUF);
        if (size <= 0)
            return NULL;
        line_output_commit(&output, room + size);
        line_output_flush(&output);
    }
}

struct error *notice_relay_begin(struct notice_relay *relay)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(errno, "cannot make a pipe");
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    FILE *const stream = fdopen(ends[1], "w");
    if (!stream)
        memory_exhausted();
    setvbuf(stream, NULL, _IOLBF, 0);
    relay->reading_end = ends[0];
    struct error *const error = worker_start(pass_on, relay, &relay->thread);
    if (error) {
        fclose(stream);
        close(ends[0]);
        return error;
    }
    relay->original = stderr;
    stderr = stream;
    return NULL;
}

void notice_relay_end(struct notice_relay *relay)
{
    if (!relay->original)
        return;
    FILE *const stream = stderr;
    stderr = TAKE(relay->original);
    fclose(stream);
    worker_join(relay->thread, UINT64_MAX);
    close(relay->reading_end);
}
