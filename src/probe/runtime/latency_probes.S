/* The probes that also keep each call's length. */
#include "probe/runtime/length_macros.inc"

    TIMED_PROBES runtime_latency, on_entry=START_LENGTH, on_end=END_LENGTH

    .section .note.GNU-stack, "", @progbits
