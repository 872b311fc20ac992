/* Usage: throwing [SECONDS]. Spends its time in throwing and catching. */
#include "timing.h"

#include <map>
#include <stdexcept>
#include <string>

namespace shop
{
template <typename T> struct Basket {
    KEEP static void fill(int depth)
    {
        const std::map<std::string, T> items{{"a name too long for the small buffer", T{}}};
        if (depth == 0)
            throw std::runtime_error(items.begin()->first);
        fill(depth - 1);
    }
};
} // namespace shop

int main(int argc, char **argv)
{
    long caught = 0;
    for (const double end = now() + argument(argc, argv, 1, 0.5); now() < end;) {
        try {
            shop::Basket<int>::fill(10);
        } catch (const std::exception &) {
            caught++;
        }
    }
    return caught == 0;
}
