/* The processes and threads under observation. Whoever learns of a change reports it here. */
#pragma once

#include "target/address_space.h"

struct process {
    pid_t pid, parent;
    uint64_t instance; /* unique in the tree; new after each exec */
    char name[THREAD_NAME_SIZE];
    struct address_space space;
    VECTOR(struct thread *) threads;
    uint32_t newest_ordinal; /* of the threads that it has had */
    uint64_t pid_namespace;  /* 0 until it is needed */
    enum { LEAK_CHECK_NOT_SEEN, LEAK_CHECK_OFF, LEAK_CHECK_ON } leak_check;
    void *source_data;  /* the sample source's */
    void *data;         /* the collector's */
    void *runtime_data; /* the stack walker's; freed by the tree's `release_runtimes` */
};

struct thread {
    pid_t tid;
    pid_t inner_tid;  /* as its own PID namespace knows it; 0 until it is needed */
    uint32_t ordinal; /* from 0, in order of creation across the tree */
    char name[THREAD_NAME_SIZE];
    char *full_name; /* as its runtime knows it, or NULL */
    struct process *process;
    size_t index;       /* in its process's `threads` */
    void *source_data;  /* the sample source's */
    void *data;         /* the collector's */
    void *runtime_data; /* the stack walker's; from malloc */
};

static inline const char *thread_shown_name(const struct thread *thread)
{
    return thread->full_name ?: thread->name;
}

/* Each may be NULL. An ending thread or process is freed when its hook returns. */
struct process_hooks {
    void *context;
    void (*thread_started)(void *context, struct thread *thread);
    void (*thread_ending)(void *context, struct thread *thread);
    void (*process_ending)(void *context, struct process *process);
};

/* All zeroes is an empty tree. */
struct process_tree {
    struct map processes, threads; /* by id */
    struct file_cache files;
    struct process_hooks hooks;
    void (*release_runtimes)(void *runtime_data);
    pid_t only_pid; /* if not 0, no other process is taken in */
    uint32_t next_ordinal;
    uint64_t last_instance;
};

static inline bool process_tree_takes(const struct process_tree *tree, pid_t pid)
{
    return pid > 0 && (!tree->only_pid || pid == tree->only_pid);
}

/* NULL if unknown. */
struct process *process_tree_process(const struct process_tree *tree, pid_t pid);
struct thread *process_tree_thread(const struct process_tree *tree, pid_t tid);
/* Whether it is in profkit's PID namespace. */
bool process_has_own_ids(struct process *process);
/* The thread that `viewer` knows by that id, which differs in another PID namespace. Among
 * hundreds of threads there, the first few calls may miss it. */
struct thread *process_tree_thread_seen_by(const struct process_tree *tree, struct process *viewer,
                                           pid_t inner_tid);

/* Reads a running process and its threads from /proc; for a known one, adds the threads that are
 * new. NULL if it has gone. */
struct process *process_tree_adopt(struct process_tree *tree, pid_t pid);
/* The same for one thread, whose status the caller has read. NULL if it has exited. */
struct thread *process_tree_adopt_thread(struct process_tree *tree, pid_t tid,
                                         const struct proc_status *status);
/* Adds thread `tid` of process `pid`, or returns it if known. It takes its name from `creator`
 * (which may be NULL), and a new process also takes the creator's mappings. */
struct thread *process_tree_add_thread(struct process_tree *tree, pid_t pid, pid_t tid,
                                       const struct thread *creator);
/* Empties the address space, for the new program's mappings to follow. */
void process_tree_exec(struct process_tree *tree, struct process *process, const char *name);
void process_tree_rename(struct thread *thread, const char *name);
/* `name` ends with a NUL, or after `size` bytes. It lasts until the next, or an exec. */
void process_tree_set_full_name(struct thread *thread, const char *name, size_t size);
/* A process ends with its last thread. */
void process_tree_remove_thread(struct process_tree *tree, struct thread *thread);
/* Ends all threads, through the hooks. Open files stay. */
void process_tree_clear(struct process_tree *tree);
void process_tree_deinit(struct process_tree *tree);
