/* What dprof's collector is asked to do. */
#pragma once

#include "collect/dprof/address_bounds.h"
#include "events/threads/options.h"

struct data_options {
    /* The trigger, `kind`, `duration_ns` and `no_stop`. With an `intercepted_signal` the run starts
     * paused, and that signal, which profkit must hold, switches sampling on and off. */
    struct source_options source;
    uint64_t bucket_size;
    const struct address_bounds *instructions, *data;
    void (*toggled)(bool is_on); /* may be NULL */
    /* Heap probes tell which line allocated each block. The other two are as in probe_options. */
    bool names_blocks, trusts_seccomp;
    void (*on_attached)(void);
};
