/* dprof's collector: samples a process and finds the data address behind each sample. */
#pragma once

#include "collect/dprof/data_options.h"
#include "events/threads/thread_sampler.h"
#include "profile/profile.h"

/* Fills an empty profile. `launch` is as for `thread_sampler_run`. */
MUST_USE struct error *data_addresses_collect(const struct data_options *options, pid_t pid,
                                              struct launch *launch, struct profile *profile);
