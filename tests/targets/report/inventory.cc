/* Threads fill a locked map and count in neighbouring atomics, all under the long names that the
 * standard library gives. Usage: inventory ROUNDS */
#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace shop
{

template <typename Key, typename Value> struct Inventory {
    static inline std::unordered_map<Key, std::vector<Value>> shelves;
    static inline std::mutex lock;
    alignas(64) static inline std::array<std::atomic<long>, 2> visits;

    static void restock(const Key &key, const Value &value)
    {
        const std::lock_guard<std::mutex> guard(lock);
        std::vector<Value> &shelf = shelves[key];
        shelf.push_back(value);
        std::sort(shelf.begin(), shelf.end(), [](const Value &a, const Value &b) { return b < a; });
        shelf.resize(std::min<size_t>(shelf.size(), 8));
    }
};

using Stock = Inventory<std::string, std::pair<std::string, std::map<int, long>>>;

void serve(size_t clerk, long rounds)
{
    for (long round = 0; round < rounds; round++) {
        Stock::restock("article " + std::to_string(round % 5000), {std::to_string(round), {}});
        for (int i = 0; i < 100; i++)
            Stock::visits.at(clerk)++;
    }
}

} // namespace shop

int main(int argc, char **argv)
{
    const long rounds = argc > 1 ? std::stol(argv[1]) : 1;
    std::thread other(shop::serve, 1, rounds);
    shop::serve(0, rounds);
    other.join();
}
