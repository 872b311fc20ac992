/* The names that collectors and reports agree on. They are part of the saved format. */
#pragma once

/* Properties of every profile. */
#define PROPERTY_TOOL "tool"
#define PROPERTY_WARNING "warning" /* repeats */
#define NAMES_WARNING_PREFIX "No names in "
#define PROPERTY_HOST "host"
#define PROPERTY_OS "os"
#define PROPERTY_ARCH "arch"             /* as the report's Code Type: "X86-64" */
#define PROPERTY_UTC_OFFSET "utc_offset" /* of the profiled machine, as "+0100" */

/* Properties of the process that was launched or attached to. */
#define PROPERTY_PID "pid"
#define PROPERTY_PROCESS "process"
#define PROPERTY_PATH "path"
#define PROPERTY_LOAD_ADDRESS "load_address"
#define PROPERTY_PARENT_PID "parent_pid"
#define PROPERTY_PARENT "parent"
#define PROPERTY_DELAY_NS "delay_ns"       /* for which a command ran before profiling began */
#define PROPERTY_LAUNCH_TIME "launch_time" /* ns since 1970 */

/* Properties of a sampled profile. */
#define PROPERTY_SOURCE "source"               /* "perf" or "ptrace" */
#define PROPERTY_SOURCE_NOTE "source_note"     /* why it is not perf, or what perf may not see */
#define PROPERTY_STOPS "stops"                 /* times that a thread was stopped */
#define PROPERTY_ESTIMATED "estimated"         /* ticks given to the nearest stack that was seen */
#define PROPERTY_LOST_PREFIX "lost."           /* + a cause in words = a number of samples */
#define PROPERTY_RUNS "runs"                   /* launches added up, if more than one */
#define PROPERTY_MERGE_THREADS "merge_threads" /* 1: reports show one tree for all threads */
#define PROPERTY_CPU_ONLY "cpu_only"           /* 1: waiting threads were left out */
#define PROPERTY_FROM_NS "from_ns"             /* where a part of a run begins in its timeline */
#define PROPERTY_ENDS_EARLY "ends_early"       /* 1: the run went on after this part */
#define PROPERTY_HOLDERS "holders" /* 1: the samples are the waiting that their stacks caused */
/* In a profile that was counted from a timeline: the time that one independent stack stands for. */
#define PROPERTY_EVENT_NS "event_ns"

/* The books of a sampled profile, in ns. They add up when profiles are merged. */
#define PROPERTY_RUNNING_NS "running_ns"       /* time on a CPU that the samples stand for */
#define PROPERTY_KERNEL_CPU_NS "kernel_cpu_ns" /* the kernel's own count of that time */
#define PROPERTY_COUNTED_NS "counted_ns"       /* all states, even those that --cpu leaves out */
#define PROPERTY_HELD_NS "held_ns"             /* threads spent in profkit's stops */
#define PROPERTY_LIFETIMES_NS "lifetimes_ns"   /* of all threads, within the run */
/* What new threads ran before any stack could be taken. It went to what they did next. */
#define PROPERTY_UNSEEN_STARTS_NS "unseen_starts_ns"
/* The stacks that were taken of running threads. A budget can make them fewer than the samples. */
#define PROPERTY_RUNNING_STACKS "running_stacks"

/* Properties of a profile that was made from perf.data. */
#define PROPERTY_EVENT_PREFIX "event." /* + a column = perf's name for its event */
#define PROPERTY_CUT_SHORT "cut_short" /* 1: the file ends before the recording did */
/* Why the totals of an imported recording are too low, in words that follow its name. */
#define PROPERTY_SHORTFALL "shortfall"

/* Value types of `sample`: ticks, and ticks times the period in nanoseconds. */
#define VALUE_SAMPLES "samples"
#define VALUE_WALL "wall"
#define VALUE_CPU "cpu" /* in place of "wall" under --cpu */

/* Labels. */
#define LABEL_PID "pid"
#define LABEL_TID "tid"
#define LABEL_THREAD "thread"   /* its name */
#define LABEL_PROCESS "process" /* its name */
#define LABEL_STATE "state"
#define LABEL_SYSCALL "syscall" /* the name of the call that a blocked thread is in */
#define LABEL_FUTEX "futex"     /* the address that it waits on */

/* Values of LABEL_STATE. */
#define STATE_RUNNING "running"   /* on a CPU, in user code */
#define STATE_KERNEL "kernel"     /* on a CPU, in the kernel */
#define STATE_RUNNABLE "runnable" /* waiting for a CPU */
#define STATE_BLOCKED "blocked"

/* Markers. */
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_KERNEL_UNKNOWN "[kernel, caller unknown]"
#define MARKER_STACK_UNKNOWN "[stack unknown]"
#define MARKER_EXIT "[exit]"       /* the kernel ends a thread, whose stack has gone */
#define MARKER_UNNAMED "[unnamed]" /* a frame of a runtime's whose name could not be read */
#define MARKER_GUEST "[guest]"     /* a leaf: the code of a virtual machine */
/* How reports show a location without lines. */
#define UNKNOWN_FUNCTION "???"
