/* One thread's time: what the kernel has counted in each state, and the stacks that explain it.
 *
 * An account is charged with the kernel's times, which may later be corrected downwards. Once it
 * has enough sightings, they are paid: each gets the time that it is known to have lasted, and the
 * rest is divided by their weights. Nothing here reads a clock or a file. */
#pragma once

#include "events/threads/sighting.h"

enum account_id {
    ACCOUNT_RUNNING,
    /* The parts of the running time that perf's samples miss, and that only stops can explain. */
    ACCOUNT_KERNEL,    /* in a kernel that perf may not show */
    ACCOUNT_DEEP,      /* under a stack that is deeper than perf's copy */
    ACCOUNT_DEEP_CALL, /* the same in system calls, which stops find too often or too rarely */
    ACCOUNT_USER,      /* without perf, user code that stops took for the kernel (kernel_share.h) */
    ACCOUNT_RUNNABLE,
    ACCOUNT_WOKEN, /* with perf, the runnable time from a waking to a turn; the rest is preempted */
    ACCOUNT_BLOCKED,
    ACCOUNT_COUNT,
};

struct account {
    int64_t owed_ns;
    uint64_t since_ns; /* of the debt */
    VECTOR(struct sighting) sightings;
    struct sighting last; /* the latest that has a stack */
};

/* What the ledgers of one run share. */
struct bookkeeper {
    void *context;
    void (*pay)(void *context, struct thread *thread, const struct stretch *stretch);
    uint64_t interval_ns;
    bool pays_at_once; /* each sighting as it comes, and never a second time */
    uint64_t running_stacks;
    double running_ns, running_squares; /* of what those were paid */
    bool has_heap_stacks;
    int64_t overpaid_ns[ACCOUNT_COUNT]; /* to threads that have ended */
    struct map peers;                   /* recent sightings, by kind and account */
};

struct ledger {
    struct bookkeeper *keeper;
    struct thread *thread;
    uint32_t kind;   /* the token of its first wait; threads that share one run the same code */
    uint64_t now_ns; /* of the latest settlement */
    uint64_t born_ns;
    bool has_heap_stacks;
    struct account accounts[ACCOUNT_COUNT];
};

void bookkeeper_deinit(struct bookkeeper *keeper);
/* How many independent stacks the running time rests on. */
uint64_t bookkeeper_running_stacks(const struct bookkeeper *keeper);

void ledger_init(struct ledger *ledger, struct bookkeeper *keeper, struct thread *thread,
                 uint64_t time_ns);
/* Pays everything, and frees the ledger. A debt without sightings goes to the account's last stack,
 * else to those of threads of the same kind, and else to no stack. */
void ledger_close(struct ledger *ledger, uint64_t time_ns);

void ledger_sight(struct ledger *ledger, enum account_id id, struct sighting sighting);
/* To the account's latest sighting, if that is unpaid. */
void ledger_add_weight(struct ledger *ledger, enum account_id id, uint64_t weight_ns);
/* The latest sighting of a wait, if it is unpaid, has reached at least so far beyond its last look.
 */
void ledger_extend_wait(struct ledger *ledger, uint64_t tail_ns);
/* If the latest sighting of a wait is unpaid, has the stack `partial` and lasted until `since_ns`,
 * it gets the stack `whole`. */
void ledger_complete_wait(struct ledger *ledger, uint32_t partial, uint32_t whole,
                          uint64_t since_ns);
/* Pays the accounts that have enough sightings, or have waited long enough for more. */
void ledger_settle(struct ledger *ledger, uint64_t time_ns);
/* After an exec, what was seen of the thread says nothing of what follows. */
void ledger_forget_program(struct ledger *ledger, uint64_t time_ns);

static inline void ledger_charge(struct ledger *ledger, enum account_id id, int64_t ns)
{
    ledger->accounts[id].owed_ns += ns;
}

static inline void ledger_move(struct ledger *ledger, enum account_id from, enum account_id to,
                               int64_t ns)
{
    ledger_charge(ledger, from, -ns);
    ledger_charge(ledger, to, ns);
}

static inline bool ledger_has_stack(const struct ledger *ledger, enum account_id id)
{
    return ledger->accounts[id].last.activity.token;
}

/* The same place, in another state. */
static inline struct activity activity_in_state(struct activity activity, enum thread_state state)
{
    activity.state = state;
    return state == THREAD_BLOCKED ? activity : (struct activity){activity.token, state, -1};
}
