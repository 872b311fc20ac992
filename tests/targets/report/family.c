/* Usage: family. Works in a thread, in a forked child and after an exec, each under its own names,
 * and makes the kernel work too. RENAME gives a build whose functions differ. */
#include "sample/timing.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef RENAME
#define leaf other_leaf
#endif

enum { UNIT = 10000000, PAGE = 4096, PAGES = 2000 };

static inline __attribute__((always_inline)) void inlined(long work)
{
    count_to(work);
}

/* It has a frame, which a chain of frame pointers needs to show its caller. Neither it nor its
 * callers call a library: perf's unwinder may skip a frame there. */
KEEP static void leaf(long work)
{
    inlined(work);
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
}

KEEP static void in_thread(void)
{
    leaf(3 * UNIT);
}

static void *start_worker(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    in_thread();
    return unused;
}

KEEP static void in_child(void)
{
    leaf(2 * UNIT);
}

KEEP static void after_exec(void)
{
    leaf(4 * UNIT);
}

KEEP static void touch_pages(void)
{
    volatile char *const pages =
        mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * PAGE, MADV_NOHUGEPAGE);
    for (long i = 0; i < PAGES; i++)
        pages[i * PAGE] = 1;
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        after_exec();
        return 0;
    }
    if (fork() == 0) {
        in_child();
        execl(argv[0], argv[0], "again", NULL);
        return 1;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, start_worker, NULL);
    touch_pages();
    pthread_join(thread, NULL);
    return wait(NULL) < 0;
}
