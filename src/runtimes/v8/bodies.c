#include "runtimes/v8/bodies.h"

#include "base/clock.h"

enum { PAGE = 4096, MOST_KEPT_BYTES = 64 << 20, MOST_BODIES = 1 << 16, MOST_BARE_PAGES = 1 << 16 };

/* How long after its last check a body that has gone may still explain a sample. */
static const uint64_t AFTERLIFE_NS = 100 * NS_PER_MS;
/* A place that changes hands within this time may do so between a sample and its reading. */
static const uint64_t QUICK_REUSE_NS = 500 * NS_PER_MS;
static const uint64_t BARE_PAGE_NS = NS_PER_SECOND;

/* The index of the first body that ends after `address`. */
static size_t index_of(const struct v8_bodies *bodies, uint64_t address)
{
    size_t low = 0;
    for (size_t high = bodies->known.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (bodies->known.items[middle]->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Checks that it is still there, unless that was done after the sample. */
static struct v8_body *recall(struct v8_bodies *bodies, uint64_t address, uint64_t time_ns)
{
    const size_t index = index_of(bodies, address);
    if (index == bodies->known.count || bodies->known.items[index]->start > address)
        return NULL;
    struct v8_body *const body = bodies->known.items[index];
    if (!body->is_gone && body->checked_ns < time_ns) {
        const uint64_t now = clock_now_ns();
        body->is_gone = !v8_proof_holds(&bodies->heap, &body->proof);
        body->checked_ns = body->is_gone ? body->checked_ns : now;
    }
    return body;
}

static bool is_current(const struct v8_body *body, uint64_t time_ns)
{
    return body && (!body->is_gone || time_ns <= body->checked_ns);
}

/* Functions that live on only have their code replaced, which cannot fool a witness. */
static bool is_quick_reuse(struct v8_bodies *bodies, const struct v8_body *old,
                           const struct v8_sighting *sighting)
{
    return old->function && sighting->time_ns < old->checked_ns + QUICK_REUSE_NS &&
           (old->closure == sighting->closure ||
            !v8_proof_holds(&bodies->heap, &old->function->proof));
}

/* It takes the place of those that it overlaps. `begun_ns` is from before it was read. */
static struct v8_body *remember(struct v8_bodies *bodies, const struct v8_body *found,
                                const struct v8_sighting *sighting, uint64_t begun_ns)
{
    struct v8_body *const body = v8_heap_keep(&bodies->heap, sizeof *body);
    *body = *found;
    body->found_ns = clock_now_ns();
    body->checked_ns = begun_ns;
    const size_t first = index_of(bodies, body->start);
    const size_t count = bodies->known.count;
    size_t end = first;
    for (; end < count && bodies->known.items[end]->start < body->end; end++) {
        const struct v8_body *const old = bodies->known.items[end];
        if (!v8_function_is_same(old->function, body->function)) {
            if (is_quick_reuse(bodies, old, sighting))
                bodies->reuse_seen_ns = begun_ns;
        } else if (old->start == body->start && old->kind == body->kind &&
                   body->kind != V8_BODY_OPTIMIZED) {
            body->found_ns = old->found_ns;
        }
    }
    vector_reserve(&bodies->known, count + 1);
    memmove(bodies->known.items + first + 1, bodies->known.items + end,
            (count - end) * vector_item_size(&bodies->known));
    bodies->known.items[first] = body;
    bodies->known.count = count - (end - first) + 1;
    return body;
}

/* A closure that has moved leaves this field behind, until its place is used again. */
static uint64_t shared_of(struct v8_bodies *bodies, const struct v8_sighting *sighting)
{
    return v8_read_word(&bodies->heap, sighting->closure, bodies->heap.layout.closure_shared);
}

static bool has_witness(struct v8_bodies *bodies, const struct v8_body *body,
                        const struct v8_sighting *sighting)
{
    if (bodies->reuse_seen_ns && sighting->time_ns < bodies->reuse_seen_ns + QUICK_REUSE_NS)
        return false;
    if (!body->function || (sighting->closure && sighting->closure == body->closure))
        return true;
    const uint64_t shared = shared_of(bodies, sighting);
    return shared == body->function->shared ||
           v8_function_is_same(v8_function_find(&bodies->heap, shared), body->function);
}

static const struct v8_body *if_certain(struct v8_bodies *bodies, struct v8_body *body,
                                        const struct v8_sighting *sighting)
{
    if (!body)
        return NULL;
    const bool is_certain = is_current(body, sighting->time_ns)
                                ? sighting->is_still || body->found_ns <= sighting->time_ns ||
                                      has_witness(bodies, body, sighting)
                                : sighting->time_ns < body->checked_ns + AFTERLIFE_NS &&
                                      has_witness(bodies, body, sighting);
    if (is_certain && sighting->closure)
        body->closure = sighting->closure;
    return is_certain ? body : NULL;
}

const struct v8_body *v8_bodies_find_bytecode(struct v8_bodies *bodies, uint64_t bytecode,
                                              const struct v8_sighting *sighting)
{
    struct v8_heap *const heap = &bodies->heap;
    const uint64_t start = v8_address(bytecode, heap->layout.bytecode.start);
    struct v8_body *body = recall(bodies, start, sighting->time_ns);
    if (body && (body->kind != V8_BODY_BYTECODE || body->start != start))
        body = NULL;
    if (!is_current(body, sighting->time_ns)) {
        const uint64_t begun_ns = clock_now_ns();
        struct v8_body found;
        if (v8_body_read_bytecode(heap, bytecode, shared_of(bodies, sighting), &found) ||
            (body && v8_body_read_bytecode(heap, bytecode, body->function->shared, &found)))
            body = remember(bodies, &found, sighting, begun_ns);
    }
    return if_certain(bodies, body, sighting);
}

static uint64_t find_holder(struct v8_bodies *bodies, uint64_t address, uint64_t now)
{
    const struct map_entry *const bare = map_find(&bodies->bare_pages, address / PAGE);
    if (bare && now < bare->value + BARE_PAGE_NS)
        return 0;
    const uint64_t holder = v8_body_find_holder(&bodies->heap, address);
    if (!holder)
        map_insert(&bodies->bare_pages, address / PAGE)->value = now;
    return holder;
}

const struct v8_body *v8_bodies_find_code(struct v8_bodies *bodies, uint64_t address,
                                          const struct v8_sighting *sighting, bool *is_in_heap)
{
    struct v8_body *body = recall(bodies, address, sighting->time_ns);
    if (body && body->kind == V8_BODY_BYTECODE)
        body = NULL;
    *is_in_heap = body;
    if (!is_current(body, sighting->time_ns)) {
        const uint64_t begun_ns = clock_now_ns();
        const uint64_t holder = find_holder(bodies, address, begun_ns);
        struct v8_body found;
        *is_in_heap |= holder != 0;
        if (holder &&
            v8_body_read_code(&bodies->heap, holder, shared_of(bodies, sighting), &found) &&
            address < found.end)
            body = remember(bodies, &found, sighting, begun_ns);
    }
    return if_certain(bodies, body, sighting);
}

const struct v8_body *v8_bodies_recall_code(struct v8_bodies *bodies, uint64_t address,
                                            uint64_t time_ns)
{
    const struct v8_body *const body = recall(bodies, address, time_ns);
    return is_current(body, time_ns) && body->kind != V8_BODY_BYTECODE ? body : NULL;
}

void v8_bodies_trim(struct v8_bodies *bodies)
{
    if (bodies->heap.kept_bytes > MOST_KEPT_BYTES || bodies->known.count > MOST_BODIES ||
        bodies->bare_pages.count > MOST_BARE_PAGES)
        v8_bodies_deinit(bodies);
}

void v8_bodies_deinit(struct v8_bodies *bodies)
{
    v8_heap_forget(&bodies->heap);
    vector_deinit(&bodies->known);
    map_deinit(&bodies->bare_pages);
}
