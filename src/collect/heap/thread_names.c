#include "collect/heap/thread_names.h"

#include "base/clock.h"
#include "base/file.h"

#include <unistd.h>

/* The times of blocks come from another clock, and may be a little off. */
static const uint64_t LEEWAY_NS = 10 * NS_PER_MS;

static void read_name(pid_t tid, char out[THREAD_NAME_SIZE])
{
    AUTO_CLOSE int fd = proc_open_thread(tid, "comm");
    const ssize_t size = fd < 0 ? 0 : read(fd, out, THREAD_NAME_SIZE);
    out[size > 0 ? size - 1 : 0] = '\0';
}

void thread_names_note_end(struct thread_names *names, pid_t tid)
{
    struct ended_thread thread = {tid, clock_now_ns() + LEEWAY_NS};
    read_name(tid, thread.name);
    pthread_mutex_lock(&names->lock);
    vector_push(&names->ended, thread);
    pthread_mutex_unlock(&names->lock);
}

/* In this order, a thread that ends meanwhile is not missed. */
void thread_names_find(struct thread_names *names, pid_t tid, uint64_t time_ns,
                       char out[THREAD_NAME_SIZE])
{
    read_name(tid, out);
    pthread_mutex_lock(&names->lock);
    vector_for_each (thread, &names->ended) {
        if (thread->tid == tid && thread->until_ns >= time_ns) {
            memcpy(out, thread->name, THREAD_NAME_SIZE);
            break;
        }
    }
    pthread_mutex_unlock(&names->lock);
}

void thread_names_pass(struct thread_names *names, uint64_t time_ns)
{
    pthread_mutex_lock(&names->lock);
    size_t kept = 0;
    vector_for_each (thread, &names->ended)
        if (thread->until_ns >= time_ns)
            names->ended.items[kept++] = *thread;
    names->ended.count = kept;
    pthread_mutex_unlock(&names->lock);
}

void thread_names_deinit(struct thread_names *names)
{
    vector_deinit(&names->ended);
}
