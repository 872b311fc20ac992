/* Exceptions that pass through frequent, short calls, on two threads. */
#include "probe/truth.h"

#include <atomic>
#include <thread>

enum { ROUNDS = 300000, THROW_EVERY = 10000 };
static std::atomic<long> cleanups;

struct Guard {
    ~Guard()
    {
        cleanups.fetch_add(1, std::memory_order_relaxed);
    }
};

PROBED void throws(long round)
{
    if (round % THROW_EVERY == THROW_EVERY - 1)
        throw round;
}

PROBED void passes_on(long round)
{
    const Guard guard;
    throws(round);
}

PROBED void recovers()
{
    spin_ns(2000);
}

PROBED void catches()
{
    for (long round = 0; round < ROUNDS; round++) {
        try {
            passes_on(round);
        } catch (long thrown) {
            CHECK(thrown == round);
            recovers();
        }
    }
}

int main()
{
    std::thread other(catches);
    catches();
    other.join();
    CHECK(cleanups == 2L * ROUNDS);
    expect_calls("throws", 2L * ROUNDS);
    expect_calls("passes_on", 2L * ROUNDS);
    expect_calls("recovers", 2L * ROUNDS / THROW_EVERY);
    return 0;
}
