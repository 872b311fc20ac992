#include "rest.h"

namespace geometry
{
template <typename T> struct Shape {
    __attribute__((always_inline)) void measure(const T &amount) const
    {
        rest(amount); // @measure
        STAY();
    }
    void operator()(unsigned amount);
};

namespace
{
struct Private {
    __attribute__((always_inline)) static void forward(unsigned amount)
    {
        Shape<unsigned>().measure(amount); // @forward
        STAY();
    }
};
} // namespace

template <> APART void Shape<char>::operator()(unsigned amount)
{
    Private::forward(amount); // @operator
    STAY();
}
} // namespace geometry

int main(int count, char **)
{
    static geometry::Shape<char> shape;
    shape(REST_US * count); // @main
    return 0;
}
