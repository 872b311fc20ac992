#include "collect/dprof/false_sharing.h"

#include "base/hash.h"
#include "profile/memory_keys.h"

enum {
    MOST_LINES = 4096,
    MOST_USES = 256, /* of one line */
    MOST_VISITORS = 64,
    LEAST_INTERLEAVINGS = 3,
    LEAST_SAMPLES_APART = 2, /* for each thread of a pair */
    LEAST_SHARE_APART = 4,   /* one in this many of the pair's samples */
};

/* A thread at a line. The masks have a bit for each byte. */
struct visitor {
    uint32_t thread;
    bool last_wrote;
    uint64_t last_ns, last_bytes;
    uint64_t used, written;
    uint64_t rivals; /* a bit for each visitor that it interleaved with */
};

struct watched_line {
    uint64_t key;
    uint64_t last_ns;
    int64_t interleavings;
    VECTOR(struct visitor) visitors;
    VECTOR(struct data_sample) uses;
};

static uint64_t bytes_of(const struct data_access *access)
{
    return UINT64_MAX >> (CACHE_LINE_SIZE - access->size) << access->address % CACHE_LINE_SIZE;
}

static void line_destroy(struct watched_line *line)
{
    vector_deinit(&line->visitors);
    vector_deinit(&line->uses);
    free(line);
}

static int by_promise(const void *left, const void *right)
{
    const struct watched_line *const a = *(struct watched_line *const *)left;
    const struct watched_line *const b = *(struct watched_line *const *)right;
    return COMPARE(b->interleavings, a->interleavings) ?: COMPARE(b->last_ns, a->last_ns);
}

static void make_room(struct sharing_watch *watch)
{
    AUTO_VECTOR(struct watched_line *) lines = {0};
    map_for_each (entry, &watch->lines)
        vector_push(&lines, entry->pointer);
    vector_sort(&lines, by_promise);
    for (size_t i = lines.count / 2; i < lines.count; i++) {
        map_remove(&watch->lines, lines.items[i]->key);
        line_destroy(lines.items[i]);
    }
}

static uint64_t key_of(const struct data_sample *sample)
{
    const uint64_t line = sample->access.address / CACHE_LINE_SIZE;
    return hash_combine(hash_word((uint64_t)sample->pid), line) >> 1;
}

bool sharing_watch_is_contended(const struct sharing_watch *watch, const struct data_sample *sample)
{
    const struct watched_line *const line = map_pointer(&watch->lines, key_of(sample));
    return line && line->interleavings;
}

static struct watched_line *line_of(struct sharing_watch *watch, const struct data_sample *sample)
{
    const uint64_t key = key_of(sample);
    struct watched_line *line = map_pointer(&watch->lines, key);
    if (line)
        return line;
    if (watch->lines.count == MOST_LINES)
        make_room(watch);
    line = memory_zeroed(1, sizeof *line);
    line->key = key;
    map_insert(&watch->lines, key)->pointer = line;
    return line;
}

/* Threads come and go, so a full line takes no more. */
static struct visitor *visitor_of(struct watched_line *line, uint32_t thread)
{
    vector_for_each (visitor, &line->visitors)
        if (visitor->thread == thread)
            return visitor;
    if (line->visitors.count == MOST_VISITORS)
        return NULL;
    vector_push(&line->visitors, {.thread = thread});
    return &vector_last(&line->visitors);
}

/* The first samples of a use come before its line is known to be contended, and so lack callers. */
static bool callers_agree(const struct data_sample *a, const struct data_sample *b)
{
    return a->callers == b->callers || !a->callers || !b->callers;
}

static void add_use(struct watched_line *line, const struct data_sample *sample)
{
    /* Callers must not crowd out the uses of other threads and bytes. */
    const bool tells_callers_apart = line->uses.count < MOST_USES / 2;
    struct data_sample *same = NULL;
    vector_for_each (use, &line->uses)
        if (use->thread == sample->thread && use->location == sample->location &&
            use->access.address == sample->access.address &&
            use->access.direction == sample->access.direction &&
            use->object.allocating_stack == sample->object.allocating_stack &&
            (callers_agree(use, sample) || (!same && !tells_callers_apart)))
            same = use;
    if (same) {
        same->callers = same->callers ?: sample->callers;
        same->count += sample->count;
    } else if (line->uses.count < MOST_USES) {
        vector_push(&line->uses, *sample);
    }
}

/* The visitors that were at other bytes since this one's last sample. */
static uint64_t rivals_since(const struct watched_line *line, const struct visitor *visitor,
                             uint64_t bytes, bool writes)
{
    uint64_t rivals = 0;
    vector_for_each (other, &line->visitors)
        if (other != visitor && other->last_ns >= visitor->last_ns &&
            !(other->last_bytes & bytes) && (writes || other->last_wrote))
            rivals |= UINT64_C(1) << (other - line->visitors.items);
    return rivals;
}

void sharing_watch_add(struct sharing_watch *watch, const struct data_sample *sample,
                       uint64_t time_ns)
{
    struct data_sample use = *sample;
    use.access.size =
        MIN(use.access.size, (uint32_t)(CACHE_LINE_SIZE - use.access.address % CACHE_LINE_SIZE));
    struct watched_line *const line = line_of(watch, &use);
    struct visitor *const visitor = visitor_of(line, use.thread);
    if (!visitor)
        return;
    const uint64_t bytes = bytes_of(&use.access);
    const bool writes = use.access.direction & ACCESS_WRITE;
    const bool is_recent = visitor->used && time_ns - visitor->last_ns <= watch->window_ns;
    const uint64_t rivals = is_recent ? rivals_since(line, visitor, bytes, writes) : 0;
    line->interleavings += rivals != 0;
    line->last_ns = time_ns;
    *visitor = (struct visitor){
        .thread = use.thread,
        .last_wrote = writes,
        .last_ns = time_ns,
        .last_bytes = bytes,
        .used = visitor->used | bytes,
        .written = visitor->written | (writes ? bytes : 0),
        .rivals = visitor->rivals | rivals,
    };
    add_use(line, &use);
}

static bool keep_apart(const struct watched_line *line, const struct visitor *a,
                       const struct visitor *b)
{
    const uint64_t truly_shared = (a->written & b->used) | (b->written & a->used);
    int64_t total = 0, apart[2] = {0, 0};
    bool has_write = false;
    vector_for_each (use, &line->uses) {
        if (use->thread != a->thread && use->thread != b->thread)
            continue;
        total += use->count;
        if (!(bytes_of(&use->access) & truly_shared)) {
            apart[use->thread == b->thread] += use->count;
            has_write |= (use->access.direction & ACCESS_WRITE) != 0;
        }
    }
    return has_write && MIN(apart[0], apart[1]) >= LEAST_SAMPLES_APART &&
           LEAST_SHARE_APART * (apart[0] + apart[1]) >= total;
}

static bool is_suspect(const struct watched_line *line)
{
    if (line->interleavings < LEAST_INTERLEAVINGS)
        return false;
    vector_for_each (visitor, &line->visitors)
        for (uint64_t rest = visitor->rivals; rest; rest &= rest - 1)
            if (keep_apart(line, visitor, &line->visitors.items[__builtin_ctzll(rest)]))
                return true;
    return false;
}

void sharing_watch_finish(struct sharing_watch *watch, shared_use_handler *handler, void *context)
{
    map_for_each (entry, &watch->lines) {
        struct watched_line *const line = entry->pointer;
        if (is_suspect(line))
            vector_for_each (use, &line->uses)
                handler(context, use, line->interleavings);
        line_destroy(line);
    }
    map_deinit(&watch->lines);
}
