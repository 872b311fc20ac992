/* Spends its time in the standard library, called from namespaces that Rust's library also has. */
#include <algorithm>
#include <cstdlib>
#include <vector>

namespace core
{
__attribute__((noinline)) void sort_all(std::vector<int> &values)
{
    std::generate(values.begin(), values.end(), std::rand);
    std::sort(values.begin(), values.end());
}
} // namespace core

int main()
{
    std::vector<int> values(200000);
    for (int round = 0; round < 10; round++)
        core::sort_all(values);
}
