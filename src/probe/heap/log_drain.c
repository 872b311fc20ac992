#include "probe/heap/log_drain.h"

#include "base/clock.h"
#include "base/worker.h"

/* A pass reads no more than this of one log, so that the consumer hears from it now and then. */
enum { WORDS_IN_A_PASS = 1 << 20 };
static const uint64_t BUSY_PAUSE_NS = NS_PER_MS, IDLE_PAUSE_NS = 8 * NS_PER_MS;
enum { BUSY_WORDS = 4096 };

struct placed_note {
    struct log_note note;
    uint64_t position, ticks;
};

struct note_list {
    struct placed_note *items;
    size_t count, capacity;
};

struct drained_log {
    struct heap_area area;
    struct note_list arrived; /* under the lock */
    /* Only for the drain's thread: */
    struct note_list notes;
    size_t next_note;
    struct log_reader reader;
    struct log_stream stream;
    struct log_record record; /* read, but not yet handed over */
    bool has_record, has_started;
    uint64_t last, end; /* of what has been begun, and of what this pass is to read */
    bool is_cut;        /* they differ */
    size_t process_count;
};

struct log_list {
    struct drained_log **items;
    size_t count, capacity;
};

struct log_drain {
    struct heap_consumer consumer;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct log_list opened; /* under the lock, as the next is */
    bool is_ending;
    /* Only for the drain's thread: */
    struct log_list logs, due;
    struct stream_totals totals;
    struct clock_reading origin, latest;
    double ns_per_tick;
    uint64_t time_ns; /* the latest that the consumer has heard of */
};

struct drained_log *log_drain_open(struct log_drain *drain, const struct heap_area *area)
{
    struct drained_log *const log = memory_zeroed(1, sizeof *log);
    *log = (struct drained_log){*area, .reader = {area->log, area->log_words},
                                .stream = {&drain->consumer, &drain->totals}};
    pthread_mutex_lock(&drain->lock);
    vector_push(&drain->opened, log);
    pthread_mutex_unlock(&drain->lock);
    return log;
}

/* The head is read under the lock, so no pass has gone beyond the note's place. */
void log_drain_note(struct log_drain *drain, struct log_note note)
{
    struct drained_log *const log = note.process->log;
    pthread_mutex_lock(&drain->lock);
    vector_push(&log->arrived, {note, log_reader_head(&log->reader), runtime_ticks()});
    pthread_mutex_unlock(&drain->lock);
}

static uint64_t advance_time(struct log_drain *drain, uint64_t ticks)
{
    const double ago_ns = (double)(int64_t)(drain->latest.ticks - ticks) * drain->ns_per_tick;
    if (ago_ns <= 0)
        drain->time_ns = drain->latest.ns;
    else if (ago_ns < (double)(int64_t)(drain->latest.ns - drain->time_ns))
        drain->time_ns = drain->latest.ns - (uint64_t)(int64_t)ago_ns;
    return drain->time_ns;
}

static void hand_over_note(struct log_drain *drain, struct drained_log *log,
                           const struct placed_note *placed)
{
    const struct heap_consumer *const consumer = &drain->consumer;
    const struct log_note *const note = &placed->note;
    struct drained_process *const process = note->process;
    const uint64_t time_ns = advance_time(drain, placed->ticks);
    switch (note->kind) {
    case NOTE_STARTED:
        process->consumers =
            consumer->started(consumer->context, note->id, note->text,
                              note->parent ? note->parent->consumers : NULL, time_ns);
        log->process_count++;
        log->has_started = true;
        break;
    case NOTE_CODE:
        consumer->code_changed(consumer->context, process->consumers, note->text);
        break;
    case NOTE_THREAD_STARTED:
        log_stream_add_thread(&log->stream, note->id, process->consumers);
        break;
    case NOTE_THREAD_ENDED:
        log_stream_remove_thread(&log->stream, note->id);
        break;
    case NOTE_ENDED:
        consumer->ended(consumer->context, process->consumers,
                        (note->allocators & log->stream.allocators) ?: note->allocators, time_ns);
        log->process_count--;
        free(process);
        break;
    }
    free(note->text);
}

/* Whether the log has anything more in this pass, and when that happened. */
static bool peek(struct drained_log *log, uint64_t *ticks)
{
    const struct placed_note *const note =
        log->next_note < log->notes.count ? &log->notes.items[log->next_note] : NULL;
    if (!log->has_record)
        log->has_record = log_reader_next(
            &log->reader, note ? MIN(note->position, log->end) : log->end, &log->record);
    if (!log->has_record && (!note || note->position > log->reader.position))
        return false;
    *ticks = log->has_record ? log->record.ticks : note->ticks;
    return true;
}

static void hand_over_until(struct log_drain *drain, struct drained_log *log, uint64_t last_ticks)
{
    for (uint64_t ticks; peek(log, &ticks) && ticks <= last_ticks;) {
        if (log->has_record)
            log_stream_add(&log->stream, &log->record, advance_time(drain, ticks));
        else
            hand_over_note(drain, log, &log->notes.items[log->next_note++]);
        log->has_record = false;
    }
}

/* Programs share no memory, so the clock is good enough to put their logs in order. It stops
 * where one of them has had its share of the pass, and then returns false. */
static bool merge(struct log_drain *drain)
{
    struct log_list *const due = &drain->due;
    due->count = 0;
    vector_for_each (log, &drain->logs)
        vector_push(due, *log);
    for (;;) {
        struct drained_log *first = NULL;
        uint64_t first_ticks = UINT64_MAX, second_ticks = UINT64_MAX, ticks;
        for (size_t i = due->count; i--;) {
            struct drained_log *const log = due->items[i];
            if (peek(log, &ticks)) {
                second_ticks = MIN(second_ticks, MAX(ticks, first_ticks));
                first = ticks <= first_ticks ? log : first;
                first_ticks = MIN(first_ticks, ticks);
            } else if (log->is_cut && log->reader.position >= log->end) {
                return false;
            } else {
                due->items[i] = due->items[--due->count];
            }
        }
        if (!first)
            return true;
        hand_over_until(drain, first, second_ticks);
    }
}

/* A head that no writer can have reached is damage, and nothing beyond the last good one is read.
 */
static void take_notes(struct drained_log *log)
{
    struct log_reader *const reader = &log->reader;
    const uint64_t head = log_reader_head(reader), furthest = reader->released + reader->capacity;
    reader->is_damaged |= head > furthest || head < reader->position;
    log->notes.count -= log->next_note;
    if (log->notes.count)
        memmove(log->notes.items, log->notes.items + log->next_note,
                log->notes.count * sizeof *log->notes.items);
    log->next_note = 0;
    vector_for_each (note, &log->arrived) {
        vector_push(&log->notes, *note);
        if (note->position > MIN(head, furthest) || head > furthest)
            vector_last(&log->notes).position = 0;
    }
    log->arrived.count = 0;
    log->last = MAX(log->last, head > furthest ? 0 : head);
    log->end = MIN(log->last, reader->position + WORDS_IN_A_PASS);
    log->is_cut = log->end < log->last;
}

/* Returns whether the tracer has made its last note. */
static bool begin_pass(struct log_drain *drain, uint64_t *words)
{
    pthread_mutex_lock(&drain->lock);
    vector_for_each (log, &drain->opened)
        vector_push(&drain->logs, *log);
    drain->opened.count = 0;
    vector_for_each (log, &drain->logs) {
        take_notes(*log);
        *words += time_between((*log)->reader.position, (*log)->end);
    }
    const bool is_ending = drain->is_ending;
    pthread_mutex_unlock(&drain->lock);
    drain->latest = calibration_read_clocks();
    drain->ns_per_tick = (double)(drain->latest.ns - drain->origin.ns) /
                         (double)(drain->latest.ticks - drain->origin.ticks + 1);
    return is_ending;
}

static void close_log(struct log_drain *drain, struct drained_log *log)
{
    struct stream_totals *const totals = &drain->totals;
    const struct heap_log *const shared = log->area.log;
    totals->lost_allocations += shared->lost_allocations;
    totals->lost_frees += shared->lost_frees;
    totals->unseen_results += shared->unseen_results;
    totals->discards += shared->discards;
    totals->cut_stacks += shared->cut_stacks;
    totals->saw_damage |= log->reader.is_damaged;
    heap_area_destroy(&log->area);
    log_stream_deinit(&log->stream);
    vector_deinit(&log->reader.copy);
    vector_deinit(&log->arrived);
    vector_deinit(&log->notes);
    free(log);
}

/* With all its threads gone, a claim can only be something that the target has overwritten. */
static void end_pass(struct log_drain *drain, bool is_ending)
{
    size_t kept = 0;
    vector_for_each (each, &drain->logs) {
        struct drained_log *const log = *each;
        if ((log->has_started && !log->process_count) ||
            (is_ending && log->next_note == log->notes.count)) {
            close_log(drain, log);
            continue;
        }
        log->reader.ignores_claims = is_ending;
        drain->logs.items[kept++] = log;
    }
    drain->logs.count = kept;
}

static void pause_unless_ending(struct log_drain *drain, uint64_t length_ns)
{
    const struct timespec until = clock_timespec(clock_now_ns() + length_ns);
    pthread_mutex_lock(&drain->lock);
    if (!drain->is_ending)
        pthread_cond_clockwait(&drain->wake, &drain->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&drain->lock);
}

static void *run(void *context)
{
    struct log_drain *const drain = context;
    for (bool has_started = false;;) {
        uint64_t words = 0;
        const uint64_t begun = runtime_ticks();
        const bool is_ending = begin_pass(drain, &words), is_all_read = merge(drain);
        bool is_held_up = !is_all_read;
        vector_for_each (log, &drain->logs) {
            has_started |= (*log)->has_started;
            is_held_up |= (*log)->reader.position < (*log)->end;
        }
        end_pass(drain, is_ending);
        if (has_started)
            drain->consumer.caught_up(drain->consumer.context,
                                      is_held_up ? drain->time_ns : advance_time(drain, begun));
        if (is_ending && !drain->logs.count)
            return NULL;
        if (is_all_read)
            pause_unless_ending(drain, words < BUSY_WORDS ? IDLE_PAUSE_NS : BUSY_PAUSE_NS);
    }
}

struct error *log_drain_create(const struct heap_consumer *consumer, struct log_drain **out)
{
    AUTO_FREE struct log_drain *drain = memory_zeroed(1, sizeof *drain);
    *drain =
        (struct log_drain){*consumer, .lock = PTHREAD_MUTEX_INITIALIZER,
                           .wake = PTHREAD_COND_INITIALIZER, .origin = calibration_read_clocks()};
    drain->time_ns = drain->origin.ns;
    TRY(worker_start(run, drain, &drain->thread));
    *out = TAKE(drain);
    return NULL;
}

void log_drain_finish(struct log_drain *drain, struct stream_totals *out)
{
    pthread_mutex_lock(&drain->lock);
    drain->is_ending = true;
    pthread_cond_signal(&drain->wake);
    pthread_mutex_unlock(&drain->lock);
    worker_join(drain->thread, UINT64_MAX);
    *out = drain->totals;
    vector_deinit(&drain->opened);
    vector_deinit(&drain->logs);
    vector_deinit(&drain->due);
    free(drain);
}
