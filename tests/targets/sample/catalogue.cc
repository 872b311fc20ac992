/* Usage: catalogue SECONDS. Nearly all of its CPU time goes to the standard library, on behalf of
 * `shop::rebuild_index`, while a reader waits for the lock and forty threads have nothing to do. */
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#define APART __attribute__((noinline))

namespace shop
{

using Index = std::map<std::string, std::vector<std::pair<std::string, long>>>;

static std::mutex guard;
static Index index;

APART static void rebuild_index(Index &words)
{
    const std::lock_guard<std::mutex> hold(guard);
    words.clear();
    for (long i = 0; i < 50000; i++)
        words[std::to_string(i * 7919 % 20011) + " of a long name"].emplace_back("item", i);
}

APART static void look_up()
{
    for (;; usleep(200)) {
        const std::lock_guard<std::mutex> hold(guard);
        index.erase("none");
    }
}

APART static void await_orders()
{
    for (;;)
        pause();
}

APART static void serve(double seconds)
{
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    for (; std::chrono::steady_clock::now() < end; usleep(200))
        rebuild_index(index);
}

} // namespace shop

int main(int argc, char **argv)
{
    for (int i = 0; i < 40; i++)
        std::thread(shop::await_orders).detach();
    std::thread(shop::look_up).detach();
    shop::serve(argc > 1 ? std::atof(argv[1]) : 1);
    _exit(0);
}
