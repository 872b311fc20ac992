// Usage: guarded SECONDS
// A thread waits for a std::mutex in a global object, which the main thread holds.
#include "timing.h"

#include <mutex>
#include <thread>

namespace shop
{
struct Ledger {
    long balance;
    std::mutex guard;
} ledger;

KEEP void in_the_way(double seconds)
{
    spin_for(seconds);
}
} // namespace shop

int main(int argc, char **argv)
{
    std::unique_lock<std::mutex> held(shop::ledger.guard);
    std::thread waiter([] { const std::lock_guard<std::mutex> guard(shop::ledger.guard); });
    shop::in_the_way(argument(argc, argv, 1, 1));
    held.unlock();
    waiter.join();
}
