#include "base/line_output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_SIZE = 128 << 10 };

void line_output_init(struct line_output *output, int fd)
{
    struct stat status;
    *output = (struct line_output){fd, fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode)};
    vector_reserve(&output->text, BUFFER_SIZE);
}

char *line_output_reserve(struct line_output *output, size_t size)
{
    if (output->text.count + size > output->text.capacity) {
        line_output_flush(output);
        vector_reserve(&output->text, size);
    }
    return output->text.items + output->text.count;
}

static size_t piece_size(const struct line_output *output, const char *text, size_t size)
{
    if (!output->is_pipe || size <= PIPE_BUF)
        return size;
    const char *const last = memrchr(text, '\n', PIPE_BUF);
    return last ? (size_t)(last + 1 - text) : PIPE_BUF;
}

void line_output_flush(struct line_output *output)
{
    for (size_t done = 0; done < output->text.count && !output->errnum;) {
        const char *const rest = output->text.items + done;
        const ssize_t written =
            write(output->fd, rest, piece_size(output, rest, output->text.count - done));
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* whoever shares the descriptor has made it non-blocking */
            poll(&(struct pollfd){output->fd, POLLOUT}, 1, -1);
        else if (errno != EINTR)
            output->errnum = errno;
    }
    output->text.count = 0;
}

void line_output_deinit(struct line_output *output)
{
    vector_deinit(&output->text);
}
