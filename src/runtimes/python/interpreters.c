#include "runtimes/python/interpreters.h"

enum { MOST_INTERPRETERS = 256, MOST_STATES = 1 << 14 };

static uint64_t field_if_any(struct python_view *view, uint64_t state, enum python_field field)
{
    return view->layout.at[field] ? python_field(view, state, field) : 0;
}

struct python_state python_state_read(struct python_view *view, uint64_t address)
{
    return (struct python_state){address, python_field(view, address, PY_THREAD_PTHREAD),
                                 field_if_any(view, address, PY_THREAD_NATIVE_ID),
                                 field_if_any(view, address, PY_THREAD_CFRAME)};
}

static uint64_t first_interpreter(struct python_view *view)
{
    return python_field(view, view->runtime, PY_RUNTIME_INTERPRETERS);
}

static void want_state(struct python_view *view, uint64_t address)
{
    python_want(view, address, view->layout.at[PY_THREAD_PTHREAD] + 2 * sizeof(uint64_t));
}

void python_list_states(struct python_view *view, size_t most, struct python_state_list *list)
{
    vector_for_each (state, list)
        want_state(view, state->address);
    python_fetch(view);
    list->count = 0;
    uint64_t interpreter = first_interpreter(view);
    for (size_t i = 0; interpreter && i < MOST_INTERPRETERS; i++) {
        uint64_t state = python_field(view, interpreter, PY_INTERPRETER_THREADS);
        for (size_t count = 0; state && count < most && list->count < MOST_STATES; count++) {
            want_state(view, state);
            python_fetch(view);
            vector_push(list, python_state_read(view, state));
            state = python_field(view, state, PY_THREAD_NEXT);
        }
        interpreter = python_field(view, interpreter, PY_INTERPRETER_NEXT);
    }
}

uint64_t python_gil_at(struct python_view *view, uint64_t address)
{
    const uint32_t *const at = view->layout.at;
    if (at[PY_RUNTIME_GIL]) {
        const uint64_t gil = view->runtime + at[PY_RUNTIME_GIL];
        return address - gil < at[PY_GIL_SIZE] ? gil : 0;
    }
    uint64_t interpreter = first_interpreter(view);
    for (size_t i = 0; interpreter && i < MOST_INTERPRETERS; i++) {
        const uint64_t gil = python_field(view, interpreter, PY_INTERPRETER_GIL);
        if (address - gil < at[PY_GIL_SIZE])
            return gil;
        interpreter = python_field(view, interpreter, PY_INTERPRETER_NEXT);
    }
    return 0;
}

bool python_gil_holder(struct python_view *view, uint64_t gil, uint64_t *state)
{
    view->has_failed = false;
    python_want(view, gil, view->layout.at[PY_GIL_LOCKED] + sizeof(int32_t));
    python_fetch(view);
    const int32_t is_locked = python_int(view, gil, PY_GIL_LOCKED);
    *state = is_locked ? python_field(view, gil, PY_GIL_HOLDER) : 0;
    return !view->has_failed && (is_locked == 0 || is_locked == 1);
}
