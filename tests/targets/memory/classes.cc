// Usage: classes LIBRARY, where LIBRARY is this file built with -DLIBRARY.
#include "memory/workload.h"

#include <array>
#include <atomic>
#include <dlfcn.h>

#ifdef LIBRARY

struct Visits {
    long ever, today;
};
thread_local Visits visits;

extern "C" long *todays_visits()
{
    return &visits.today;
}

#else

namespace shop
{
struct Ledger {
    long opened;
    std::atomic<long> sold;
};

struct Slot {
    long price, count;
};

struct Till : Ledger {
    static int made;
    std::array<Slot, 4> slots;
} till;
} // namespace shop

KERNEL void hammer(void *word)
{
    FOR_CPU_MS(30)
    for (int i = 0; i < 20000; i++)
        __atomic_fetch_add(static_cast<long *>(word), 1, __ATOMIC_SEQ_CST);
}

int main(int argc, char **argv)
{
    hammer(&shop::till.sold);
    hammer(&shop::till.slots[2].count);
    void *const library = dlopen(argv[argc - 1], RTLD_NOW);
    hammer(reinterpret_cast<long *(*)()>(dlsym(library, "todays_visits"))());
    return 0;
}

#endif
