/* Usage: deep [SECONDS [FRAMES [REST]]]. Spins under FRAMES frames of 288 bytes each, and then
 * sleeps for REST seconds. */
#include "timing.h"

#include <unistd.h>

KEEP static void bottom(double seconds)
{
    spin_for(seconds);
}

KEEP static int descend(int frames, double seconds)
{
    volatile char padding[272];
    padding[0] = (char)frames;
    if (frames > 1)
        descend(frames - 1, seconds);
    else
        bottom(seconds);
    return padding[0];
}

int main(int argc, char **argv)
{
    descend((int)argument(argc, argv, 2, 500), argument(argc, argv, 1, 1));
    if (argc > 3)
        usleep((useconds_t)(1e6 * argument(argc, argv, 3, 0)));
    return 0;
}
