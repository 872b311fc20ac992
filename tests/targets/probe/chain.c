/* A program and two libraries, chosen by -DOUTER or -DINNER, whose calls to each other are known.
 */
#include "probe/truth.h"

#include <string.h>
#include <unistd.h>

typedef int function(int);
function outer, outer_self, outer_tail, inner, inner_chosen, *inner_address(void);

#if defined(INNER)

PROBED int inner(int value)
{
    BARRIER();
    return value + 1;
}

static int chosen_implementation(int value)
{
    return value + 2;
}

static function *choose(void)
{
    return chosen_implementation;
}

int inner_chosen(int value) __attribute__((ifunc("choose")));

function *inner_address(void)
{
    return inner;
}

#elif defined(OUTER)

int inner_chosen(int value) __attribute__((noplt));

static PROBED int outer_private(int value)
{
    BARRIER();
    return value;
}

PROBED int outer_self(int value)
{
    BARRIER();
    return value;
}

int outer(int value)
{
    return inner(inner(value)) + outer_self(0) + outer_private(0) + inner_chosen(-2);
}

int outer_tail(int microseconds)
{
    return usleep(microseconds);
}

#else

static int compare(const void *a, const void *b)
{
    const int order = strcmp(a, b);
    usleep(2000);
    return order;
}

int main(void)
{
    static char words[][8] = {"d", "b", "e", "a", "c", "h", "g", "f"};
    int value = 0;
    for (int i = 0; i < 100; i++)
        value = outer(value);
    for (int i = 0; i < 30; i++)
        value = inner(value);
    CHECK(value == 230 && inner_address() == inner && outer_tail(30000) == 0);
    qsort(words, 8, sizeof words[0], compare);
    puts(words[0]);
    exit(0);
}

#endif
