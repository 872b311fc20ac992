/* Finds the thread states whose frames a thread is running. It has one for each interpreter that it
 * has entered. Ids only suggest a state; the walk of its frames decides (frame_chain.h). */
#pragma once

#include "runtimes/python/frame_chain.h"
#include "runtimes/python/interpreters.h"

enum { PYTHON_MOST_STATES_OF_THREAD = 8 };

struct python_thread {
    pid_t inner_tid;
    size_t state_count;
    struct python_state states[PYTHON_MOST_STATES_OF_THREAD]; /* as they last were */
    struct python_trail trail;                                /* of their frames */
    struct python_trail name_trail, gil_trail;
    uint32_t looks;
    uint32_t pause, next_search; /* in looks, after a search of all states has found nothing */
};

/* All zeroes is empty. */
struct python_threads {
    struct map by_id;                /* struct python_thread */
    struct map ids;                  /* a state's address -> the thread last seen to run it */
    struct python_state_list newest; /* these two only say where to look */
    struct python_state_list all;
};

void python_threads_deinit(struct python_threads *threads);
/* It is valid until the next call. */
struct python_thread *python_threads_get(struct python_threads *threads,
                                         const struct runtime_sample *sample);
/* Fills `chain` with the frames of all the thread's states. */
void python_threads_walk(struct python_threads *threads, struct python_view *view,
                         const struct python_native_stack *stack, struct python_thread *thread,
                         struct python_chain *chain);
/* The id of the thread that has the state at this address, or 0. */
pid_t python_threads_owner(const struct python_threads *threads, struct python_view *view,
                           uint64_t address);
