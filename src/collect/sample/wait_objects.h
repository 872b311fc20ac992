/* The things that threads wait for. Finding the one behind a system call is quick; what it is and
 * what it is called are found later (futex_kinds.h, peers.h, wait_names.h). */
#pragma once

#include "collect/sample/recorder.h"
#include "image/image.h"
#include "target/file_locks.h"

enum object_class { OBJECT_LOCK, OBJECT_FUTEX, OBJECT_DESCRIPTOR, OBJECT_TASK, OBJECT_CLASSES };

struct futex_object {
    uint64_t address, instance; /* of its process */
    uint32_t operation, value, token;
    bool is_sorted, has_owner;
    uint8_t tries;
    pid_t waiter;        /* while it is among the unsorted */
    struct lock lock;    /* its address is the start of the whole object, whatever that is */
    struct image *image; /* whose data it is in, retained; or NULL */
    uint64_t bias;
};

struct descriptor_object {
    int fd;
    bool is_writing;
    const char *link;
    struct file_lock wanted; /* of a file lock */
    uint64_t named_ns;       /* when a wait for that was last seen to begin */
};

struct wait_object {
    enum object_class class;
    const char *kind, *name; /* the name is NULL until it is known */
    uint64_t id;             /* several objects may turn out to be one, and then share it */
    bool is_any_child;
    pid_t pid; /* of the waiters */
    union {
        struct futex_object futex;
        struct descriptor_object descriptor;
        struct identity task; /* a thread or a child; all zeroes if it is not known */
    };
};

struct wait_objects {
    struct process_tree *tree;
    struct recorder *recorder;
    struct identities *identities;
    VECTOR(struct wait_object) list; /* 0 is blank */
    struct map by_key;
    size_t counts[OBJECT_CLASSES];
    uint64_t id_base;
    uint64_t file_lock_ns;     /* when a wait for one was last seen to begin */
    VECTOR(uint32_t) unsorted; /* futexes */
    struct map descriptors;    /* a pid -> a map of its descriptors -> struct descriptor_note */
    struct string_pool names;
};

void wait_objects_init(struct wait_objects *objects, struct process_tree *tree,
                       struct recorder *recorder, struct identities *identities);
void wait_objects_deinit(struct wait_objects *objects);
void wait_objects_end_process(struct wait_objects *objects, const struct process *process);
/* As `sample_sink.name_wait`. */
uint32_t wait_objects_find(struct wait_objects *objects, struct thread *thread, uint32_t token,
                           const struct wait_call *call, uint64_t ended_ns);
