/* Stays in the middle of making a thread until a moment after it is traced. That thread calls a
 * probed function once the input has ended. The kernel waits for the page to which it writes the
 * thread's pidfd, and a child gives that page by closing the userfaultfd. */
#include "probe/truth.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, UNSUPPORTED = 77 };

static char stack[1 << 16] __attribute__((aligned(16)));
static volatile int has_arrived;

PROBED void arrives(void)
{
    has_arrived = 1;
}

static int live(void *unused)
{
    (void)!read(STDIN_FILENO, &unused, 1);
    arrives();
    return 0;
}

static int is_traced(pid_t pid)
{
    char path[32], status[PAGE] = "";
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    const int fd = open(path, O_RDONLY);
    CHECK(read(fd, status, sizeof status - 1) > 0 && close(fd) == 0);
    return !strstr(status, "TracerPid:\t0");
}

static void give_page_when_traced(int faults, pid_t parent)
{
    struct uffd_msg fault;
    CHECK(read(faults, &fault, sizeof fault) == sizeof fault);
    puts("ready");
    fflush(stdout);
    while (!is_traced(parent))
        usleep(1000);
    usleep(50000);
    _exit(0);
}

int main(void)
{
    int *const page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int faults = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_register range = {{(uintptr_t)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API}) ||
        ioctl(faults, UFFDIO_REGISTER, &range))
        return UNSUPPORTED;
    const pid_t parent = getpid(), child = fork();
    if (!child)
        give_page_when_traced(faults, parent);
    close(faults);
    const int flags = CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES | CLONE_PIDFD;
    if (clone(live, stack + sizeof stack, flags, NULL, page) < 0) {
        kill(child, SIGKILL);
        return UNSUPPORTED;
    }
    puts("born");
    fflush(stdout);
    while (!has_arrived)
        usleep(1000);
    return 0;
}
