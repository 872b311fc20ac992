/* Spins in the PLT entry of getppid, by pointing that entry's slot back at the entry.
 * Link it with -z norelro. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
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
    for (void *volatile *slot = (void **)_DYNAMIC; slot < _end; slot++)
        if (*slot == real)
            *slot = entry;
    signal(SIGVTALRM, leave);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    getppid();
    return 1;
}
