// One unit of a large program: about a megabyte of debug information, and some milliseconds of work
// at start-up. The benchmark copies its object file, with another number in place of 0000.
#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace unit0000
{
template <int Kind> struct Item {
    unsigned key;
    std::string text;
    bool operator<(const Item &other) const
    {
        return key < other.key;
    }
};

template <int Kind> unsigned churn(unsigned seed)
{
    std::vector<Item<Kind>> items;
    std::map<unsigned, Item<Kind>> ordered;
    std::unordered_map<unsigned, std::deque<Item<Kind>>> groups;
    for (int i = 0; i < 2000; i++) {
        seed = seed * 1103515245 + 12345;
        items.push_back({seed, std::to_string(seed)});
        ordered[seed] = items.back();
        groups[seed % 97].push_back(items.back());
    }
    std::stable_sort(items.begin(), items.end());
    const std::set<Item<Kind>> unique(items.begin(), items.end());
    return items.front().key + unique.size() + ordered.size() + groups.size();
}

unsigned result = churn<0>(churn<1>(churn<2>(churn<3>(1))));
} // namespace unit0000
