/* Usage: shares [SECONDS]. Splits its time 50/30/20, and prints each function's own measure. */
#include "timing.h"

KEEP static void half(long work)
{
    count_to(work * 5);
}
KEEP static void three_tenths(long work)
{
    count_to(work * 3);
}
KEEP static void fifth(long work)
{
    count_to(work * 2);
}

int main(int argc, char **argv)
{
    void (*const functions[])(long) = {half, three_tenths, fifth};
    double spent[3] = {0};
    unsigned seed = 1;
    for (const double end = now() + argument(argc, argv, 1, 1); now() < end;) {
        const long work = 4000000 + rand_r(&seed) % 4000000;
        for (int i = 0; i < 3; i++) {
            const double start = now();
            functions[i](work);
            spent[i] += now() - start;
        }
    }
    printf("half %f\nthree_tenths %f\nfifth %f\n", spent[0], spent[1], spent[2]);
    return 0;
}
