/* Stops itself, and then goes through leaves, frames of every shape, the PLT and the vDSO. */
#include "frames_by_cpu.h"
#include "timing.h"

#include <alloca.h>
#include <signal.h>
#include <string.h>

static volatile int sink = 100;

KEEP static int leaf(int a)
{
    return a * sink;
}

KEEP static int saves_registers(int a)
{
    __asm__ volatile("" ::: SOME_SAVED_REGISTERS);
    return leaf(a) + (int)strlen((const char *)&sink);
}

KEEP static int has_frame_on_one_path(int a)
{
    return a & 1 ? a : saves_registers(a) + 1;
}

__attribute__((noinline)) static int ends_in_jump(int a)
{
    return leaf(saves_registers(a));
}

KEEP static int large_frame(int a)
{
    volatile char buffer[120 * 1024];
    buffer[a] = 1;
    return leaf(a) + buffer[a];
}

KEEP static int variable_frame(int a)
{
    volatile char *const room = alloca(sink);
    room[a] = 1;
    return large_frame(a) + room[a];
}

/* Only a jump table leads to these epilogues, which some compilers' tables do not describe. */
__attribute__((noinline)) static int ends_in_cases(int a)
{
    const int b = leaf(a);
    switch (a) {
    case 0:
        return leaf(b);
    case 1:
        return saves_registers(b);
    case 2:
        return has_frame_on_one_path(b);
    case 3:
        return ends_in_jump(b);
    case 4:
        return variable_frame(a);
    default:
        __builtin_unreachable();
    }
}

static int compare(const void *a, const void *b)
{
    return leaf(*(const int *)a) - leaf(*(const int *)b);
}

static void callback(void)
{
    sink += leaf(0);
}

int main(void)
{
    int numbers[] = {3, 1, 2};
    char text[32];
    raise(SIGSTOP);
    for (int i = 0; i < 2; i++)
        numbers[i] += has_frame_on_one_path(i) + ends_in_jump(i) + variable_frame(i);
    numbers[2] += ends_in_cases(sink - 100) + ends_in_cases(sink - 99);
    no_table(callback);
    qsort(numbers, 3, sizeof *numbers, compare);
    snprintf(text, sizeof text, "%d %d", numbers[0], now() > 0);
    _Exit(!*text);
}
