/* Usage: short_calls spins|naps
 * Frequent calls of under a microsecond that know their own times. It prints lines of
 * `time FUNCTION LEAST MOST`, for self times in ns. */
#include "probe/truth.h"

#include <string.h>
#include <unistd.h>

enum { ROUNDS = 400000, NAP_EVERY = 1000, DISTURBED_NS = 5000 };

struct bounds {
    int64_t least, most;
};

static struct bounds of_brief, of_longer, of_caller;

/* A spin that lost the CPU adds nothing, since a light run may give that time to the caller. */
INLINE void spin(int64_t ns, struct bounds *bounds)
{
    const int64_t start = now_ns();
    int64_t taken = 0;
    while (taken < ns)
        taken = now_ns() - start;
    bounds->least += taken < DISTURBED_NS ? taken : 0;
}

PROBED void brief(void)
{
    spin(150, &of_brief);
}

PROBED void longer(void)
{
    spin(450, &of_longer);
}

PROBED void spins(void)
{
    for (long round = 0; round < ROUNDS; round++) {
        spin(200, &of_caller);
        const int64_t before = now_ns();
        brief();
        const int64_t between = now_ns();
        longer();
        of_longer.most += now_ns() - between;
        of_brief.most += between - before;
    }
}

PROBED void dozes(long round)
{
    if (round > ROUNDS / 4 && round % NAP_EVERY == 0) /* once it has proved short */
        usleep(50);
    BARRIER();
}

PROBED void naps(void)
{
    for (long round = 0; round < ROUNDS; round++)
        dozes(round);
}

static void print_bounds(const char *function, struct bounds bounds)
{
    printf("time %s %ld %ld\n", function, bounds.least, bounds.most);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "naps") == 0) {
        const int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
        naps();
        print_bounds("naps", (struct bounds){0, read_clock(CLOCK_THREAD_CPUTIME_ID) - start});
        return 0;
    }
    const int64_t start = now_ns();
    spins();
    of_caller.most = now_ns() - start - of_brief.least - of_longer.least;
    print_bounds("brief", of_brief);
    print_bounds("longer", of_longer);
    print_bounds("spins", of_caller);
    return 0;
}
