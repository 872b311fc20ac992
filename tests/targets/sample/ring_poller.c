/* Has the kernel give it a thread that polls an io_uring, and is ready once that sleeps. */
#include <linux/io_uring.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1};
    if (syscall(SYS_io_uring_setup, 1, &parameters) < 0)
        return 1;
    usleep(50000);
    puts("ready");
    fflush(stdout);
    return pause();
}
