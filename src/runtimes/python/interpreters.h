/* The lists that start in `_PyRuntime`: interpreters, their thread states, and their GILs. Other
 * threads change them while they are read, so what they give is only ever a candidate. */
#pragma once

#include "runtimes/python/view.h"

struct python_state {
    uint64_t address;
    uint64_t pthread;
    uint64_t native_id; /* 0 in 3.10; and in 3.11 the parent's, after a fork */
    uint64_t cframe;    /* up to 3.12: a place on its thread's stack, if it runs anything */
};

struct python_state_list {
    struct python_state *items;
    size_t count, capacity;
};

struct python_state python_state_read(struct python_view *view, uint64_t address);
/* Replaces the list by the newest `most` states of each interpreter. */
void python_list_states(struct python_view *view, size_t most, struct python_state_list *list);

/* The GIL that `address` is a part of, or 0. */
uint64_t python_gil_at(struct python_view *view, uint64_t address);
/* False if that cannot be a GIL. `*state` is 0 while it is free. */
bool python_gil_holder(struct python_view *view, uint64_t gil, uint64_t *state);
