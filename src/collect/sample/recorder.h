/* Writes a profile's timeline while the run goes on. Labels are known only later, since a thread
 * may yet be given its name, so until the end each event has a *context* in their place. */
#pragma once

#include "collect/sample/identities.h"
#include "events/threads/sink.h"
#include "profile/profile.h"
#include "profile/timeline/thinning.h"

struct recorder {
    struct profile *profile;
    struct thinning thinning;
    VECTOR(uint32_t) labels; /* of each context */
    struct map lanes;        /* a thread's place and state, or an object -> one more than a lane */
    struct map holders;      /* an object and a holder -> one more than a context */
    uint64_t start_ns;       /* of this run, by the clock */
    uint64_t offset_ns;      /* the earlier runs together */
};

void recorder_init(struct recorder *recorder, struct profile *profile);
void recorder_deinit(struct recorder *recorder);
void recorder_begin_run(struct recorder *recorder, uint64_t start_ns);
/* A reading of the clock, as a time in the timeline. */
uint64_t recorder_time(const struct recorder *recorder, uint64_t clock_ns);

/* For a thread's own time, or with `held` for what it does while it holds that object. */
uint32_t recorder_add_context(struct recorder *recorder, uint32_t place, enum thread_state state,
                              uint64_t held);
void recorder_add(struct recorder *recorder, uint32_t context, uint32_t stack, struct extent extent,
                  uint64_t amount_ns);

/* Without a thread, only the process is known; without that, nothing is. */
struct holder {
    struct identity identity;
    const char *process;
};

/* Records a hold (timeline.h). `stack` is 0, or a marker that says why there is no holder. */
void recorder_add_hold(struct recorder *recorder, uint64_t object, struct holder holder,
                       uint32_t stack, struct extent extent, uint64_t amount_ns);
/* Call it once every context has its labels. */
void recorder_finish(struct recorder *recorder);
