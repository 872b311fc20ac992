#include "profile/timeline/blame.h"

/* The holders of a lock are sampled, and what was seen of them may stand for this many times as
 * much. Other holds are known throughout, but for the roughness of the events. */
static const double MOST_SAMPLED_SCALE = 4, MOST_KNOWN_SCALE = 1.1;

/* How many threads wait, as a function of time. */
struct step {
    uint64_t time_ns;
    double level;  /* from then on */
    double before; /* the integral up to then */
};

struct steps {
    struct step *items;
    size_t count, capacity;
};

struct inquiry {
    const struct tracks *tracks;
    uint32_t object;
    struct steps chosen, all;
    uint32_t lone_waiter; /* if all the chosen waits are one thread's */
    struct blame *blame;
};

static int compare_steps(const void *left, const void *right)
{
    return COMPARE(((const struct step *)left)->time_ns, ((const struct step *)right)->time_ns);
}

static void add_steps(struct steps *steps, const struct timed_event *wait)
{
    vector_push(steps, {wait->start_ns, event_density(wait)});
    vector_push(steps, {event_end_ns(wait), -event_density(wait)});
}

static void integrate(struct steps *steps)
{
    /* What rounding leaves of a sum that is 0. */
    static const double NOBODY = 1e-9;
    vector_sort(steps, compare_steps);
    for (size_t i = 1; i < steps->count; i++) {
        struct step *const step = &steps->items[i];
        step->before =
            step[-1].before + step[-1].level * (double)(step->time_ns - step[-1].time_ns);
        step->level = step->level + step[-1].level > NOBODY ? step->level + step[-1].level : 0;
    }
}

static double waiting_until(const struct steps *steps, uint64_t time_ns)
{
    if (!steps->count || time_ns <= steps->items[0].time_ns)
        return 0;
    const struct step *step = steps->items;
    for (size_t left = steps->count; left > 1; left -= left / 2)
        step = step[left / 2].time_ns <= time_ns ? step + left / 2 : step;
    return step->before + step->level * (double)(time_ns - step->time_ns);
}

static double waiting_in(const struct steps *steps, const struct timed_event *event)
{
    return waiting_until(steps, event_end_ns(event)) - waiting_until(steps, event->start_ns);
}

static void add_part(struct inquiry *inquiry, struct timed_event part, double amount_ns)
{
    /* A wait is placed roughly, and may seem to reach into its own thread's turn. */
    const struct label_facts *const facts = tracks_facts(inquiry->tracks, &part);
    const bool is_own =
        facts->thread && facts->thread == inquiry->lone_waiter && facts->awaited != inquiry->object;
    part.amount_ns = (float)MIN(amount_ns, (double)TIMELINE_LATEST_NS);
    part.is_left_out = false;
    if (part.amount_ns > 0 && !is_own)
        vector_push(&inquiry->blame->parts, part);
}

/* Its amount counts all who waited, so it gets the part that the chosen ones have in them. */
static void add_seen_holder(struct inquiry *inquiry, const struct timed_event *hold)
{
    const bool has_waiters = waiting_in(&inquiry->all, hold) >= 1;
    const struct timed_event whole_run = {.span_ns = TIMELINE_LATEST_NS};
    const struct timed_event *const when = has_waiters ? hold : &whole_run;
    add_part(inquiry, *hold,
             hold->amount_ns * waiting_in(&inquiry->chosen, when) /
                 MAX(waiting_in(&inquiry->all, when), 1));
}

/* `holds` are those of this thread, and do not overlap. */
static void add_own_events(struct inquiry *inquiry, const struct thread_track *thread,
                           const struct event_list *holds)
{
    vector_for_each (own, &thread->events) {
        const struct timed_event *const event = *own;
        if (event->start_ns >= vector_last(&inquiry->chosen).time_ns)
            break;
        if (event_end_ns(event) <= inquiry->chosen.items[0].time_ns)
            continue;
        for (size_t i = event_list_rank(holds, event_end_ns(event) - 1);
             i-- > 0 && event_end_ns(holds->items[i]) > event->start_ns;) {
            struct timed_event part = *event;
            part.start_ns = MAX(event->start_ns, holds->items[i]->start_ns);
            part.span_ns = MIN(event_end_ns(event), event_end_ns(holds->items[i])) - part.start_ns;
            add_part(inquiry, part,
                     waiting_in(&inquiry->chosen, &part) * event_density(event) *
                         event_density(holds->items[i]));
        }
    }
}

static void add_holds(struct inquiry *inquiry)
{
    const struct tracks *const tracks = inquiry->tracks;
    CLEANUP(map_deinit) struct map lists = {0}; /* a thread -> its holds without a stack */
    vector_for_each (hold, &tracks->objects.items[inquiry->object].holds) {
        const uint32_t thread = tracks_facts(tracks, *hold)->thread;
        if ((*hold)->stack) {
            add_seen_holder(inquiry, *hold);
        } else if (!thread) {
            add_part(inquiry, **hold, waiting_in(&inquiry->chosen, *hold) * event_density(*hold));
        } else {
            struct map_entry *const entry = map_insert(&lists, thread);
            entry->pointer = entry->pointer ?: memory_zeroed(1, sizeof(struct event_list));
            vector_push((struct event_list *)entry->pointer, *hold);
        }
    }
    map_for_each (entry, &lists) {
        AUTO_FREE struct event_list *holds = entry->pointer;
        add_own_events(inquiry, &tracks->threads.items[entry->key], holds);
        vector_deinit(holds);
    }
}

static void choose_wait(struct inquiry *inquiry, const struct timed_event *wait)
{
    const uint32_t thread = tracks_facts(inquiry->tracks, wait)->thread;
    inquiry->lone_waiter = !inquiry->chosen.count || inquiry->lone_waiter == thread ? thread : 0;
    add_steps(&inquiry->chosen, wait);
}

/* Frees the inquiry. */
static void conclude(struct inquiry *inquiry, double waited_ns)
{
    struct blame *const blame = inquiry->blame;
    const struct object_track *const object = &inquiry->tracks->objects.items[inquiry->object];
    const size_t first = blame->parts.count;
    if (inquiry->chosen.count && object->holds.count) {
        vector_for_each (wait, &object->waits)
            add_steps(&inquiry->all, *wait);
        integrate(&inquiry->chosen);
        integrate(&inquiry->all);
        add_holds(inquiry);
    }
    vector_deinit(&inquiry->chosen);
    vector_deinit(&inquiry->all);

    double seen_ns = 0;
    for (size_t i = first; i < blame->parts.count; i++)
        seen_ns += blame->parts.items[i].amount_ns;
    const bool is_sampled = object->holds.count && object->holds.items[0]->stack;
    const double known_ns =
        MIN(MAX(waited_ns, 0), seen_ns * (is_sampled ? MOST_SAMPLED_SCALE : MOST_KNOWN_SCALE));
    for (size_t i = first; i < blame->parts.count; i++)
        blame->parts.items[i].amount_ns *= (float)(known_ns / seen_ns);
    blame->unknown_ns += MAX(waited_ns, 0) - known_ns;
}

void blame_add(struct blame *blame, const struct tracks *tracks, uint32_t object, double waited_ns)
{
    struct inquiry inquiry = {tracks, object, .blame = blame};
    vector_for_each (wait, &tracks->objects.items[object].waits)
        if (!(*wait)->is_left_out)
            choose_wait(&inquiry, *wait);
    conclude(&inquiry, waited_ns);
}

void blame_add_onward(struct blame *blame, const struct tracks *tracks, const struct blame *earlier,
                      uint32_t labels)
{
    const struct label_facts *const facts = &tracks->facts[labels];
    AUTO_FREE struct steps blamed = {0};
    vector_for_each (part, &earlier->parts)
        if (part->labels == labels)
            add_steps(&blamed, part);
    integrate(&blamed);
    struct inquiry inquiry = {tracks, facts->awaited, .blame = blame};
    double waited_ns = 0;
    vector_for_each (wait, &tracks->objects.items[facts->awaited].waits) {
        if (tracks_facts(tracks, *wait)->thread == facts->thread &&
            waiting_in(&blamed, *wait) > 0) {
            choose_wait(&inquiry, *wait);
            waited_ns += (*wait)->amount_ns;
        }
    }
    conclude(&inquiry, waited_ns);
}

void blame_deinit(struct blame *blame)
{
    vector_deinit(&blame->parts);
}

double *blame_waited_ns(const struct tracks *tracks)
{
    const struct profile *const profile = tracks->profile;
    double *const waited_ns = memory_zeroed(tracks->objects.count, sizeof *waited_ns);
    for (size_t i = 0; i < profile->samples.count; i++)
        waited_ns[tracks->facts[profile->samples.items[i].labels].awaited] +=
            profile_sample_ns(profile, i);
    return waited_ns;
}
