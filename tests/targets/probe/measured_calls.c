/* Usage: measured_calls [wait | long]
 * Brackets each call of `serve`, `descend` and `escapes` by readings of the clock outside and
 * inside it, and prints `call NAME TID DEPTH BEFORE ENTERED LEAVING AFTER`. The calls of `serve`
 * have two modes and rare outliers, with "long" one of a second. */
#include "probe/truth.h"

#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { THREADS = 2, REQUESTS = 1000, DEPTH = 40, ESCAPES = 10 };

struct call {
    const char *name;
    int tid, depth;
    int64_t before, entered, leaving, after;
};

static struct call calls[THREADS * REQUESTS + DEPTH + ESCAPES];
static jmp_buf escape;

INLINE struct call *begin(int index, const char *name, int depth)
{
    calls[index] = (struct call){name, gettid(), depth};
    calls[index].before = now_ns();
    return &calls[index];
}

PROBED void serve(struct call *call, int64_t ns)
{
    call->entered = now_ns();
    if (ns > 1000000)
        usleep((useconds_t)(ns / 1000));
    else
        spin_ns(ns);
    call->leaving = now_ns();
}

static int64_t longest_ns = 20000000;

PROBED void *worker(void *first)
{
    prctl(PR_SET_NAME, first ? "second" : "first");
    for (int i = 0; i < REQUESTS; i++) {
        struct call *const call = begin(!!first * REQUESTS + i, "serve", 0);
        serve(call, i == 777 && first ? longest_ns
                    : i % 400 == 399  ? 3000000 + 5000 * i
                    : i % 5           ? 1000 + i
                                      : 40000 + 20 * i);
        call->after = now_ns();
    }
    return NULL;
}

PROBED void descend(struct call *call)
{
    call->entered = now_ns();
    spin_ns(10000);
    if (call->depth + 1 < DEPTH) {
        struct call *const inner = begin((int)(call - calls) + 1, "descend", call->depth + 1);
        descend(inner);
        inner->after = now_ns();
    }
    call->leaving = now_ns();
}

PROBED void escapes(struct call *call)
{
    call->entered = now_ns();
    spin_ns(50000);
    call->leaving = now_ns();
    longjmp(escape, 1);
}

PROBED void catches(int index)
{
    if (!setjmp(escape))
        escapes(begin(index, "escapes", 0));
    calls[index].after = now_ns();
}

PROBED void work(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, worker, i ? calls : NULL));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    struct call *const outermost = begin(THREADS * REQUESTS, "descend", 0);
    descend(outermost);
    outermost->after = now_ns();
    for (int i = 0; i < ESCAPES; i++)
        catches(THREADS * REQUESTS + DEPTH + i);
    BARRIER();
}

PROBED void never_returns(int waits)
{
    if (waits)
        pause_for_test();
    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++)
        printf("call %s %d %d %ld %ld %ld %ld\n", call->name, call->tid, call->depth, call->before,
               call->entered, call->leaving, call->after);
    exit(0);
}

int main(int argc, char **argv)
{
    const int waits = argc > 1 && strcmp(argv[1], "wait") == 0;
    if (waits)
        pause_for_test();
    else if (argc > 1)
        longest_ns = 1000000000;
    work();
    never_returns(waits);
    return 1;
}
