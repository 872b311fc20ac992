#include "events/threads/ledger.h"

#include "base/clock.h"
#include "events/threads/call_weights.h"

#include <math.h>

enum {
    ENOUGH_SIGHTINGS = 8, /* dividing among fewer would favour whatever is seen most easily */
    ENOUGH_FALLBACKS = 16,
    ROUNDING_PART = 32, /* a debt this near to the known time is only the kernel's correction */
    PEER_SIGHTINGS = 512,
    MOST_BORROWED = 8,
    RARE_INTERVALS = 32,
    RARE_SPREAD = 4,
};

static const uint64_t LONGEST_WAIT_NS = NS_PER_SECOND;
static const uint64_t LONGEST_WAIT_FOR_STOP_NS = 10 * NS_PER_SECOND;
static const uint64_t YOUTH_NS = 100 * NS_PER_MS;
/* From one burst of a rationed timer to the next, and a little more. */
static const uint64_t BURSTS_APART_NS = 32 * NS_PER_MS;

static const enum thread_state STATE_OF[ACCOUNT_COUNT] = {
    [ACCOUNT_RUNNING] = THREAD_RUNNING,   [ACCOUNT_KERNEL] = THREAD_IN_KERNEL,
    [ACCOUNT_DEEP] = THREAD_RUNNING,      [ACCOUNT_USER] = THREAD_RUNNING,
    [ACCOUNT_RUNNABLE] = THREAD_RUNNABLE, [ACCOUNT_WOKEN] = THREAD_RUNNABLE,
    [ACCOUNT_BLOCKED] = THREAD_BLOCKED,   [ACCOUNT_DEEP_CALL] = THREAD_IN_KERNEL,
};

struct peer_sightings {
    VECTOR(struct sighting) list;
    size_t written, borrowed;
};

struct sums {
    size_t count;
    double known_ns, weight_ns;
};

static bool is_deep(enum account_id id)
{
    return id == ACCOUNT_DEEP || id == ACCOUNT_DEEP_CALL;
}

void bookkeeper_deinit(struct bookkeeper *keeper)
{
    map_for_each (entry, &keeper->peers) {
        AUTO_FREE struct peer_sightings *peers = entry->pointer;
        vector_deinit(&peers->list);
    }
    map_deinit(&keeper->peers);
}

/* Most stops of a script's threads find them in the calls that pass their lock around, and the few
 * others then stand for nearly all the time. So they count as the number of equal ones that would
 * give the same variance. */
uint64_t bookkeeper_running_stacks(const struct bookkeeper *keeper)
{
    if (!keeper->has_heap_stacks || keeper->running_squares == 0)
        return keeper->running_stacks;
    const double if_equal = keeper->running_ns * keeper->running_ns / keeper->running_squares;
    return MIN(keeper->running_stacks, (uint64_t)llround(if_equal));
}

void ledger_init(struct ledger *ledger, struct bookkeeper *keeper, struct thread *thread,
                 uint64_t time_ns)
{
    *ledger = (struct ledger){keeper, thread, .born_ns = time_ns};
    for (size_t id = 0; id < ACCOUNT_COUNT; id++)
        ledger->accounts[id].since_ns = time_ns;
}

static void pay(struct ledger *ledger, enum account_id id, struct stretch stretch, bool is_estimate)
{
    if (!stretch.length_ns)
        return;
    struct bookkeeper *const keeper = ledger->keeper;
    ledger->accounts[id].owed_ns -= (int64_t)stretch.length_ns;
    if (id < ACCOUNT_RUNNABLE && stretch.activity.token) {
        keeper->running_ns += (double)stretch.length_ns;
        keeper->running_squares += (double)stretch.length_ns * (double)stretch.length_ns;
    }
    stretch.is_estimate = is_estimate && stretch.activity.token;
    keeper->pay(keeper->context, ledger->thread, &stretch);
}

/* What a sighting stands for beyond its known length lies around it. Rare ones come at random, and
 * would leave holes between them unless they were spread wider. */
static struct extent extent_of(const struct sighting *sighting, uint64_t length_ns,
                               uint64_t interval_ns)
{
    const bool is_unbroken = sighting->known_ns && sighting->known_ns >= sighting->weight_ns;
    uint64_t around_ns = MAX(sighting->is_in_burst ? BURSTS_APART_NS : sighting->weight_ns,
                             is_unbroken ? 0 : time_between(sighting->known_ns, length_ns));
    if (!is_unbroken && around_ns > MAX(BURSTS_APART_NS, RARE_INTERVALS * interval_ns))
        around_ns *= RARE_SPREAD;
    const uint64_t lead_ns =
        MAX(sighting->lead_ns, is_unbroken && sighting->lead_ns ? 0 : around_ns / 2);
    const uint64_t tail_ns = sighting->tail_ns ?: around_ns / 2;
    const uint64_t from_ns = time_between(lead_ns, sighting->time_ns);
    return (struct extent){MIN(from_ns, sighting->run_since_ns ?: from_ns),
                           sighting->time_ns + sighting->known_ns + tail_ns, is_unbroken,
                           is_unbroken && !sighting->weight_ns};
}

/* Time without a sighting of its own lies anywhere since the last that had one. */
static struct extent extent_of_debt(const struct ledger *ledger, enum account_id id)
{
    return (struct extent){ledger->accounts[id].since_ns, ledger->now_ns};
}

static void pay_within(struct ledger *ledger, enum account_id id, const struct sighting *sighting,
                       uint64_t length_ns, struct extent extent)
{
    const uint64_t user_ns = (uint64_t)((double)length_ns * sighting->user_part);
    ledger_move(ledger, id, ACCOUNT_USER, (int64_t)user_ns);
    pay(ledger, id,
        (struct stretch){sighting->time_ns, length_ns - user_ns, sighting->activity,
                         .extent = extent},
        sighting->is_estimate);
}

static void pay_sighting(struct ledger *ledger, enum account_id id, const struct sighting *sighting,
                         uint64_t length_ns)
{
    pay_within(ledger, id, sighting, length_ns,
               extent_of(sighting, length_ns, ledger->keeper->interval_ns));
}

static uint64_t debt_of(const struct account *account)
{
    return (uint64_t)MAX(account->owed_ns, 0);
}

static void pay_without_stack(struct ledger *ledger, enum account_id id, uint64_t start_ns)
{
    const struct activity nowhere = {0, STATE_OF[id], -1};
    pay(ledger, id,
        (struct stretch){start_ns, debt_of(&ledger->accounts[id]), nowhere,
                         .extent = extent_of_debt(ledger, id)},
        false);
}

static void pay_at_once(struct ledger *ledger, enum account_id id, const struct sighting *sighting)
{
    const uint64_t debt_ns = debt_of(&ledger->accounts[id]);
    if (sighting->is_fallback && debt_ns < ENOUGH_SIGHTINGS * ledger->keeper->interval_ns)
        return;
    /* A timer goes on while a hypervisor briefly takes the CPU, and the kernel's count does not.
     * What that has overpaid collects in ACCOUNT_KERNEL, and later samples give it back. */
    const int64_t overpaid_ns = MAX(-ledger->accounts[ACCOUNT_KERNEL].owed_ns, 0);
    const uint64_t returned_ns = MIN((uint64_t)overpaid_ns, sighting->known_ns / 2);
    ledger_move(ledger, id, ACCOUNT_KERNEL, (int64_t)returned_ns);
    pay_sighting(ledger, id, sighting, (sighting->known_ns ?: debt_ns) - returned_ns);
    ledger->accounts[id].since_ns = sighting->time_ns;
}

static uint64_t peers_by_kind(const struct ledger *ledger, enum account_id id)
{
    return map_pair(ledger->kind, id);
}

/* A script's thread may end before it has waited or been stopped. What it ran is then best told by
 * the other threads of its process at the same age. */
static bool has_young_peers(const struct ledger *ledger, enum account_id id, uint64_t time_ns)
{
    return ledger->has_heap_stacks && is_deep(id) && time_ns < ledger->born_ns + YOUTH_NS &&
           ledger->thread->tid != ledger->thread->process->pid;
}

static uint64_t peers_by_youth(const struct ledger *ledger, enum account_id id)
{
    return map_pair((uint32_t)ledger->thread->process->instance, ACCOUNT_COUNT + id);
}

static void tell_peers(struct ledger *ledger, uint64_t key, struct sighting sighting)
{
    struct map_entry *const entry = map_insert(&ledger->keeper->peers, key);
    if (!entry->pointer)
        entry->pointer = memory_zeroed(1, sizeof(struct peer_sightings));
    struct peer_sightings *const peers = entry->pointer;
    vector_resize(&peers->list, MIN(peers->written + 1, PEER_SIGHTINGS));
    peers->list.items[peers->written++ % PEER_SIGHTINGS] = sighting;
}

static bool continues(const struct sighting *before, const struct sighting *sighting)
{
    return sighting->time_ns == before->time_ns + before->known_ns && !sighting->weight_ns &&
           sighting->activity.token == before->activity.token &&
           sighting->is_estimate == before->is_estimate;
}

void ledger_sight(struct ledger *ledger, enum account_id id, struct sighting sighting)
{
    struct account *const account = &ledger->accounts[id];
    const bool is_good = sighting.activity.token && !sighting.is_fallback;
    ledger->keeper->running_stacks += is_good && id < ACCOUNT_USER;
    if (ledger->keeper->pays_at_once) {
        if (id < ACCOUNT_RUNNABLE)
            pay_at_once(ledger, id, &sighting);
        return;
    }
    if (is_good || (!is_deep(id) && !ledger_has_stack(ledger, id)))
        account->last = sighting;
    if (is_good && id == ACCOUNT_BLOCKED && !ledger->kind)
        ledger->kind = sighting.activity.token;
    else if (is_good && id != ACCOUNT_BLOCKED && ledger->kind)
        tell_peers(ledger, peers_by_kind(ledger, id), sighting);
    ledger->has_heap_stacks |= sighting.is_in_heap;
    if (is_good && has_young_peers(ledger, id, sighting.time_ns))
        tell_peers(ledger, peers_by_youth(ledger, id), sighting);
    if (account->sightings.count && continues(&vector_last(&account->sightings), &sighting)) {
        vector_last(&account->sightings).known_ns += sighting.known_ns;
        vector_last(&account->sightings).tail_ns = sighting.tail_ns;
    } else {
        vector_push(&account->sightings, sighting);
    }
}

void ledger_add_weight(struct ledger *ledger, enum account_id id, uint64_t weight_ns)
{
    struct account *const account = &ledger->accounts[id];
    if (account->sightings.count)
        vector_last(&account->sightings).weight_ns += weight_ns;
}

void ledger_extend_wait(struct ledger *ledger, uint64_t tail_ns)
{
    struct account *const account = &ledger->accounts[ACCOUNT_BLOCKED];
    if (account->sightings.count)
        vector_last(&account->sightings).tail_ns =
            MAX(vector_last(&account->sightings).tail_ns, tail_ns);
}

void ledger_complete_wait(struct ledger *ledger, uint32_t partial, uint32_t whole,
                          uint64_t since_ns)
{
    struct account *const account = &ledger->accounts[ACCOUNT_BLOCKED];
    struct sighting *const wait =
        account->sightings.count ? &vector_last(&account->sightings) : NULL;
    if (wait && wait->activity.token == partial && wait->time_ns + wait->known_ns >= since_ns)
        wait->activity.token = whole;
}

static struct sums sums_of(const struct account *account, bool of_fallbacks)
{
    struct sums sums = {0};
    vector_for_each (sighting, &account->sightings) {
        if (sighting->is_fallback != of_fallbacks)
            continue;
        sums.count++;
        sums.known_ns += (double)sighting->known_ns;
        sums.weight_ns += (double)sighting->weight_ns;
    }
    return sums;
}

static void divide(struct ledger *ledger, enum account_id id, struct sums good,
                   struct sums fallbacks)
{
    struct account *const account = &ledger->accounts[id];
    const double debt_ns = (double)debt_of(account);
    const double rest_ns = debt_ns - good.known_ns;
    const bool has_rest = rest_ns > good.known_ns / ROUNDING_PART;
    const bool falls_back = good.weight_ns == 0;
    const double weight_ns = falls_back ? fallbacks.weight_ns : good.weight_ns;
    /* The stops of a deep thread have been counted in another account. */
    if (falls_back && id < ACCOUNT_USER && !ledger_has_stack(ledger, ACCOUNT_DEEP))
        ledger->keeper->running_stacks += fallbacks.count;
    const double per_known = has_rest ? 1 : debt_ns / good.known_ns;
    const double per_weight = has_rest && weight_ns > 0 ? rest_ns / weight_ns : 0;
    vector_for_each (sighting, &account->sightings) {
        if (sighting->is_fallback && !falls_back)
            continue;
        const double length_ns =
            (double)sighting->known_ns * per_known + (double)sighting->weight_ns * per_weight;
        pay_sighting(ledger, id, sighting, (uint64_t)length_ns);
    }
}

static void pay_as_estimate(struct ledger *ledger, enum account_id id, struct sighting sighting,
                            uint64_t length_ns)
{
    sighting.time_ns = ledger->accounts[id].since_ns;
    sighting.is_estimate = true;
    if (sighting.activity.token)
        pay_within(ledger, id, &sighting, length_ns, extent_of_debt(ledger, id));
}

static void borrow(struct ledger *ledger, enum account_id id, uint64_t key)
{
    struct peer_sightings *const peers = map_pointer(&ledger->keeper->peers, key);
    for (size_t left = peers ? MIN(peers->list.count, MOST_BORROWED) : 0; left; left--)
        pay_as_estimate(ledger, id, peers->list.items[peers->borrowed++ % peers->list.count],
                        debt_of(&ledger->accounts[id]) / left);
}

static void pay_to_last(struct ledger *ledger, enum account_id id, enum account_id seen_in)
{
    const struct sighting last = ledger->accounts[seen_in].last;
    pay_as_estimate(
        ledger, id,
        id == seen_in ? last : (struct sighting){activity_in_state(last.activity, STATE_OF[id])},
        debt_of(&ledger->accounts[id]));
}

static void pay_estimate(struct ledger *ledger, enum account_id id)
{
    pay_to_last(ledger, id, id);
    borrow(ledger, id, peers_by_kind(ledger, id));
    if (has_young_peers(ledger, id, ledger->now_ns))
        borrow(ledger, id, peers_by_youth(ledger, id));
    if (id == ACCOUNT_DEEP_CALL)
        pay_to_last(ledger, id, ACCOUNT_DEEP);
    /* A thread waits for a CPU where it was woken, or where it was preempted. */
    if (STATE_OF[id] == THREAD_RUNNABLE) {
        pay_to_last(ledger, id, ACCOUNT_BLOCKED);
        pay_to_last(ledger, id, ACCOUNT_RUNNING);
    }
}

static void settle(struct ledger *ledger, enum account_id id, uint64_t time_ns, bool is_last)
{
    struct account *const account = &ledger->accounts[id];
    if (!account->sightings.count)
        return;
    const struct sums good = sums_of(account, false), fallbacks = sums_of(account, true);
    const bool is_enough = good.count
                               ? good.count >= ENOUGH_SIGHTINGS &&
                                     good.known_ns + good.weight_ns >=
                                         (double)(ENOUGH_SIGHTINGS * ledger->keeper->interval_ns)
                               : fallbacks.count >= ENOUGH_FALLBACKS && !is_deep(id);
    const bool is_old = is_last || account->sightings.items[0].time_ns + LONGEST_WAIT_NS < time_ns;
    if (!is_old && (!is_enough || account->owed_ns <= 0))
        return;
    /* Its fallbacks are cut short, so a whole stack from another time is worth more. */
    if (is_deep(id) && !good.count)
        pay_estimate(ledger, id);
    /* A script's thread with brief runs may take seconds to be caught for the first time. */
    if (is_deep(id) && !good.count && ledger->has_heap_stacks && account->owed_ns > 0 && !is_last &&
        account->sightings.items[0].time_ns + LONGEST_WAIT_FOR_STOP_NS >= time_ns)
        return;
    if (id == ACCOUNT_DEEP_CALL && good.count && ledger->has_heap_stacks)
        call_weights_match(account->sightings.items, account->sightings.count,
                           ledger->keeper->interval_ns);
    if (account->owed_ns > 0)
        divide(ledger, id, sums_of(account, false), sums_of(account, true));
    account->since_ns = time_ns;
    vector_deinit(&account->sightings);
}

void ledger_settle(struct ledger *ledger, uint64_t time_ns)
{
    ledger->now_ns = time_ns;
    for (enum account_id id = 0; id < ACCOUNT_COUNT; id++) {
        struct account *const account = &ledger->accounts[id];
        settle(ledger, id, time_ns, false);
        /* With nothing to fall back on later, a sink should not wait for ever to hear of it. */
        const bool is_overdue =
            STATE_OF[id] != THREAD_RUNNING ||
            (debt_of(account) > ENOUGH_FALLBACKS * ledger->keeper->interval_ns &&
             account->since_ns + LONGEST_WAIT_NS < time_ns);
        if (ledger->keeper->pays_at_once && is_overdue)
            pay_without_stack(ledger, id, time_ns);
    }
}

void ledger_forget_program(struct ledger *ledger, uint64_t time_ns)
{
    ledger->now_ns = time_ns;
    for (enum account_id id = 0; id < ACCOUNT_COUNT; id++)
        settle(ledger, id, time_ns, true);
    for (enum account_id id = 0; id < ACCOUNT_COUNT; id++)
        pay_estimate(ledger, id);
    for (enum account_id id = 0; id < ACCOUNT_COUNT; id++)
        ledger->accounts[id].last = (struct sighting){0};
    ledger->kind = 0;
}

void ledger_close(struct ledger *ledger, uint64_t time_ns)
{
    ledger_forget_program(ledger, time_ns);
    for (enum account_id id = 0; id < ACCOUNT_COUNT; id++) {
        int64_t *const overpaid_ns = &ledger->keeper->overpaid_ns[id];
        ledger_charge(ledger, id, -*overpaid_ns);
        pay_without_stack(ledger, id, ledger->accounts[id].since_ns);
        *overpaid_ns = -ledger->accounts[id].owed_ns;
    }
}
