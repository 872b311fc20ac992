#include "rest.h"

#define ALWAYS __attribute__((always_inline))

namespace shop
{
struct Till {
    void open();
    unsigned amount = REST_US;
};

APART void Till::open()
{
    {
        [this]() ALWAYS {
            rest(amount); // @first
        }();
    }
    struct {
        ALWAYS void operator()()
        {
            rest(REST_US + 1); // @functor
        }
    } functor;
    functor();
    []() ALWAYS {
        rest(REST_US + 2); // @second
    }();
    []() ALWAYS {
        const auto inner = []() ALWAYS {
            rest(REST_US + 3); // @inner
        };
        inner(); // @outer
    }();
}
} // namespace shop

int main()
{
    shop::Till().open();
    []() ALWAYS {
        rest(REST_US); // @in_main
    }();
}
