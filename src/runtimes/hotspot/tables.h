/* Reads the tables that libjvm exports for debuggers. */
#pragma once

#include "runtimes/host.h"
#include "runtimes/hotspot/layout.h"

enum jvm_layout_status {
    JVM_LAYOUT_READ,
    JVM_LAYOUT_UNREADABLE, /* for now: the process may be starting or ending */
    JVM_LAYOUT_UNKNOWN,    /* a notice has said why */
};

enum jvm_layout_status jvm_layout_read(struct runtime_host *host, struct jvm_layout *out);
