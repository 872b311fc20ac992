#include "runtimes/python/threads.h"

#include "runtimes/python/half_linked.h"

enum {
    MOST_THREADS = 1 << 14,
    NEWEST_STATES = 4,
    FEW_STATES = 32, /* so few are all tried, since a program may pass a state among its threads */
    LONGEST_PAUSE = 256,
    DEEPER_FRAMES = 768, /* bytes above the innermost frame, where the next look may find more */
};

struct search {
    struct python_threads *threads;
    struct python_view *view;
    const struct python_native_stack *stack;
    struct python_thread *thread;
    struct python_chain *chain;
    size_t found_count;
    struct python_state found[PYTHON_MOST_STATES_OF_THREAD];
};

static void clear_thread(struct python_thread *thread)
{
    vector_deinit(&thread->trail);
    vector_deinit(&thread->name_trail);
    vector_deinit(&thread->gil_trail);
    *thread = (struct python_thread){0};
}

void python_threads_deinit(struct python_threads *threads)
{
    map_for_each (entry, &threads->by_id) {
        clear_thread(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&threads->by_id);
    map_deinit(&threads->ids);
    vector_deinit(&threads->newest);
    vector_deinit(&threads->all);
}

struct python_thread *python_threads_get(struct python_threads *threads,
                                         const struct runtime_sample *sample)
{
    /* Nothing says when a thread has ended. */
    if (threads->by_id.count > MOST_THREADS || threads->ids.count > MOST_THREADS)
        python_threads_deinit(threads);
    struct map_entry *const entry = map_insert(&threads->by_id, (uint32_t)sample->inner_tid);
    struct python_thread *const thread = entry->pointer =
        entry->pointer ?: memory_zeroed(1, sizeof *thread);
    if (!sample->notes[0])
        clear_thread(thread); /* an earlier one had its id */
    sample->notes[0] = true;
    thread->inner_tid = sample->inner_tid;
    return thread;
}

static bool is_done(const struct search *search)
{
    const struct python_chain *const chain = search->chain;
    return chain->is_truncated ||
           (chain->count && !python_unexplained_calls(search->stack, chain->items, chain->count,
                                                      search->stack->sample->frame_count));
}

static bool has_ids_of_thread(const struct search *search, const struct python_state *state)
{
    const struct runtime_sample *const sample = search->stack->sample;
    for (size_t i = 0; i < search->thread->state_count; i++)
        if (search->thread->states[i].address == state->address &&
            search->thread->states[i].pthread == state->pthread)
            return true;
    return (state->native_id && state->native_id == (uint64_t)sample->inner_tid) ||
           thread_layout_has_handle(sample->thread_pointer, state->pthread);
}

/* The chain's frames from `first` on are those of another interpreter, which calls those before, or
 * is called by them. False if both claim one native frame. */
static bool merge(struct python_chain *chain, size_t first)
{
    AUTO_FREE struct python_frame *merged = memory_resize(NULL, chain->count, sizeof *merged);
    for (size_t a = 0, b = first, count = 0; count < chain->count; count++) {
        const uint32_t in_a = a < first ? chain->items[a].native : UINT32_MAX;
        const uint32_t in_b = b < chain->count ? chain->items[b].native : UINT32_MAX;
        if (in_a == in_b)
            return false;
        merged[count] = chain->items[in_a < in_b ? a++ : b++];
    }
    memcpy(chain->items, merged, chain->count * sizeof *merged);
    return true;
}

/* The thread's registers say nothing of a state that is not known to be its own. */
static void try_state(struct search *search, uint64_t address, bool is_own)
{
    struct python_chain *const chain = search->chain;
    const size_t first = chain->count;
    const bool was_truncated = chain->is_truncated;
    for (size_t i = 0; i < search->found_count; i++)
        if (search->found[i].address == address)
            return;
    const struct python_state state = python_state_read(search->view, address);
    if (search->found_count == PYTHON_MOST_STATES_OF_THREAD)
        return;
    if (is_own)
        python_walk_mending(search->view, search->stack, address, chain);
    else
        python_chain_walk(search->view, search->stack, (struct python_head){address}, chain);
    if (chain->count == first)
        return;
    /* Beyond the end of a broken walk may lie the stack of any thread. */
    const bool is_proven = chain->items[first].native < search->stack->sample->frame_count;
    if ((is_proven || has_ids_of_thread(search, &state)) && (!first || merge(chain, first))) {
        search->found[search->found_count++] = state;
    } else {
        chain->count = first;
        chain->is_truncated = was_truncated;
    }
}

static void try_list(struct search *search, const struct python_state_list *list, bool tries_all)
{
    const struct runtime_sample *const sample = search->stack->sample;
    vector_for_each (state, list) {
        const bool is_on_stack = state->cframe >= sample->frames[0].sp &&
                                 state->cframe < sample->frames[sample->frame_count - 1].sp;
        if ((tries_all || is_on_stack || has_ids_of_thread(search, state)) && !is_done(search))
            try_state(search, state->address, false);
    }
}

/* A new thread's state is among the newest. To list all is dear where there are thousands. */
static void search_lists(struct search *search)
{
    struct python_threads *const threads = search->threads;
    struct python_thread *const thread = search->thread;
    try_list(search, &threads->all, false);
    if (is_done(search))
        return;
    python_list_states(search->view, NEWEST_STATES, &threads->newest);
    try_list(search, &threads->newest, false);
    if (is_done(search) || thread->looks < thread->next_search)
        return;
    python_list_states(search->view, SIZE_MAX, &threads->all);
    try_list(search, &threads->all, false);
    if (threads->all.count <= FEW_STATES)
        try_list(search, &threads->all, true);
    thread->pause = is_done(search) ? 0 : MIN(thread->pause * 2 + 1, LONGEST_PAUSE);
    thread->next_search = thread->looks + thread->pause;
}

void python_threads_walk(struct python_threads *threads, struct python_view *view,
                         const struct python_native_stack *stack, struct python_thread *thread,
                         struct python_chain *chain)
{
    struct search search = {threads, view, stack, thread, chain};
    chain->count = 0;
    chain->is_truncated = false;
    thread->looks++;
    python_want_trail(view, &thread->trail);
    python_fetch(view);
    python_leave_trail(view, &thread->trail);
    for (size_t i = 0; i < thread->state_count; i++)
        try_state(&search, thread->states[i].address, true);
    python_leave_trail(view, NULL);
    if (!is_done(&search))
        search_lists(&search);
    if (!search.found_count)
        return;
    thread->state_count = search.found_count;
    for (size_t i = 0; i < search.found_count; i++) {
        thread->states[i] = search.found[i];
        map_insert(&threads->ids, search.found[i].address >> 1)->value =
            (uint32_t)thread->inner_tid;
    }
    if (chain->items[0].address)
        python_extend_trail(&thread->trail, chain->items[0].address, DEEPER_FRAMES);
}

pid_t python_threads_owner(const struct python_threads *threads, struct python_view *view,
                           uint64_t address)
{
    python_want(view, address + view->layout.at[PY_THREAD_PTHREAD], 2 * sizeof(uint64_t));
    python_want(view, address + view->layout.at[PY_THREAD_CFRAME], sizeof(uint64_t));
    python_fetch(view);
    const struct python_state state = python_state_read(view, address);
    const struct map_entry *const id = map_find(&threads->ids, address >> 1);
    const struct python_thread *const thread = id ? map_pointer(&threads->by_id, id->value) : NULL;
    for (size_t i = 0; thread && i < thread->state_count; i++)
        if (thread->states[i].address == address && thread->states[i].pthread == state.pthread &&
            thread->states[i].native_id == state.native_id)
            return thread->inner_tid;
    return state.native_id <= INT32_MAX ? (pid_t)state.native_id : 0;
}
