/* Spins in the PLT entry of getppid, by pointing that entry's slot back at the entry.
 * Link it with -z norelro. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

extern void *_end[];

static void leave(int number)
{
    _exit(number != SIGVTALRM);
}

int main(void)
{
    void *entry;
#if defined(__x86_64__)
    __asm__("lea getppid@PLT(%%rip), %0" : "=r"(entry));
#else
    /* Only a branch leads to the entry, so the distance is read from one. */
    long distance;
    __asm__("adr %0, 1f; ldr %w1, [%0]; sbfiz %1, %1, #2, #26; add %0, %0, %1\n"
            "b 2f; 1: b getppid; 2:"
            : "=r"(entry), "=r"(distance));
#endif
    getppid();
    void *const real = dlsym(RTLD_NEXT, "getppid");
    const uintptr_t in_page = (uintptr_t)getpagesize() - 1;
    /* mold may leave a hole between its segments. */
    for (void **slot = (void **)_DYNAMIC; slot < _end; slot++)
        if (msync((char *)slot - ((uintptr_t)slot & in_page), 1, MS_ASYNC) == 0 && *slot == real)
            *slot = entry;
    signal(SIGVTALRM, leave);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    getppid();
    return 1;
}
