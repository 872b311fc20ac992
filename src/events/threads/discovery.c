#include "events/threads/discovery.h"

#include "base/file.h"

#include <fcntl.h>

enum {
    MOST_IDS_EXAMINED = 16,
    RESCAN_PAUSE_FACTOR = 200,
    URGENT_RESCAN_PAUSE_FACTOR = 40,
};

/* At most; a rescan that takes longer has found new programs. */
static const uint64_t LISTING_ONE_NS = 25 * NS_PER_US;
static const uint64_t RESCAN_EVERY_NS = 250 * NS_PER_MS;

/* The last field of /proc/loadavg: the id that was last given to any thread. */
static pid_t read_last_id(const struct discovery *discovery)
{
    char line[128] = {0};
    const char *const field =
        pread(discovery->last_id_fd, line, sizeof line - 1, 0) > 0 ? strrchr(line, ' ') : NULL;
    return field ? (pid_t)strtol(field, NULL, 10) : 0;
}

/* False if /proc does not know the id. */
static bool examine_id(struct sampler *sampler, pid_t id)
{
    struct proc_status status;
    if (!proc_read_status(id, &status))
        return false;
    if (status.pid != getpid() && (process_tree_process(sampler->tree, status.pid) ||
                                   process_tree_process(sampler->tree, status.parent)))
        process_tree_adopt_thread(sampler->tree, id, &status);
    return true;
}

void discovery_step(struct discovery *discovery, struct sampler *sampler, uint64_t now_ns)
{
    const pid_t last_id = read_last_id(discovery);
    vector_for_each (id, &discovery->unborn)
        examine_id(sampler, *id);
    discovery->unborn.count = 0;
    const bool are_too_many = !last_id || last_id < discovery->last_id ||
                              last_id - discovery->last_id > MOST_IDS_EXAMINED;
    discovery->has_missed_ids |= are_too_many;
    for (pid_t id = discovery->last_id + 1; id <= last_id && !are_too_many; id++)
        if (!examine_id(sampler, id))
            vector_push(&discovery->unborn, id);
    /* Other programs take ids too, and a large target is dear to list. */
    const uint64_t pause_ns =
        discovery->has_missed_ids
            ? discovery->rescan_cost_ns * URGENT_RESCAN_PAUSE_FACTOR
            : MAX(RESCAN_EVERY_NS, discovery->rescan_cost_ns * RESCAN_PAUSE_FACTOR);
    if (now_ns >= discovery->rescanned_ns + pause_ns) {
        const uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        sampler_adopt_all(sampler);
        discovery->rescanned_ns = now_ns;
        discovery->rescan_cost_ns = MIN(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns,
                                        sampler->tree->threads.count * LISTING_ONE_NS);
        discovery->has_missed_ids = false;
    }
    discovery->last_id = last_id;
}

void discovery_init(struct discovery *discovery, struct sampler *sampler)
{
    *discovery = (struct discovery){open("/proc/loadavg", O_RDONLY | O_CLOEXEC)};
    discovery->last_id = read_last_id(discovery);
    sampler_adopt_all(sampler);
    discovery->rescanned_ns = clock_now_ns();
}

void discovery_deinit(struct discovery *discovery)
{
    file_close(&discovery->last_id_fd);
    vector_deinit(&discovery->unborn);
}
