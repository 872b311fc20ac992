/* Exceptions, thread exits, cancellation and backtrace(), all through probed functions. */
#include "probe/truth.h"

#include <execinfo.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdexcept>
#include <unistd.h>

enum { THROWS = 50, CANCELLATIONS = 5 };
static sem_t waiting;
static int cleanups;

PROBED void cleans_up()
{
    cleanups++;
}

struct Guard {
    ~Guard()
    {
        cleans_up();
    }
};

PROBED void throws(int value)
{
    const Guard guard;
    throw std::runtime_error(value % 2 ? "odd" : "even");
}

PROBED void rethrows(int value)
{
    const Guard guard;
    try {
        throws(value);
    } catch (const std::exception &) {
        throw;
    }
}

PROBED int catches(int value)
{
    try {
        rethrows(value);
    } catch (const std::runtime_error &error) {
        return error.what()[0] == 'o';
    }
    return 1000;
}

PROBED void throws_at_once()
{
    throw 1;
}

/* The sleep must not be charged to the function that threw. */
PROBED void sleeps_after_catching()
{
    try {
        throws_at_once();
    } catch (int) {
        usleep(200000);
    }
    BARRIER();
}

PROBED void ends_thread(bool is_cancelled)
{
    const Guard guard;
    if (!is_cancelled)
        pthread_exit(&cleanups);
    sem_post(&waiting);
    for (;;)
        pause();
}

static void *thread_main(void *is_cancelled)
{
    const Guard guard;
    ends_thread(is_cancelled);
    return nullptr;
}

PROBED void does_nothing()
{
    __asm__ volatile("lea 1(%%rax), %%rax; lea 1(%%rax), %%rax" ::: "rax");
}

/* It spends most of its time in probes, where a cancellation cannot unwind. */
static void *cancelled_anywhere(void *unused)
{
    const Guard guard;
    void (*volatile call)() = [] {
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
        sem_post(&waiting);
        for (;;)
            does_nothing();
    };
    call();
    return unused;
}

PROBED void looks_back(int depth)
{
    void *frames[64];
    if (depth) {
        looks_back(depth - 1);
    } else {
        const int count = backtrace(frames, 64);
        CHECK(frames[1] == __builtin_return_address(0));
        printf("frames %d\n", count);
    }
    BARRIER();
}

int main()
{
    int odd = 0;
    for (int i = 0; i < THROWS; i++)
        odd += catches(i);
    sleeps_after_catching();
    pthread_t thread;
    void *result = nullptr;
    sem_init(&waiting, 0, 0);
    pthread_create(&thread, nullptr, thread_main, nullptr);
    CHECK(pthread_join(thread, &result) == 0 && result == &cleanups);
    pthread_create(&thread, nullptr, thread_main, &thread);
    sem_wait(&waiting);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    for (int i = 0; i < CANCELLATIONS; i++) {
        pthread_create(&thread, nullptr, cancelled_anywhere, nullptr);
        sem_wait(&waiting);
        usleep(300);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, nullptr) == 0);
    }
    looks_back(5);
    CHECK(odd == THROWS / 2 && cleanups == 2 * THROWS + 4 + CANCELLATIONS);
    expect_calls("catches", THROWS);
    expect_calls("rethrows", THROWS);
    expect_calls("throws", THROWS);
    expect_calls("cleans_up", cleanups);
    expect_calls("ends_thread", 2);
    expect_calls("looks_back", 6);
    return 3;
}
