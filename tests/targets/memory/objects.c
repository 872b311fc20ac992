/* Usage: objects FILE
 * Spends time on one word of each kind of object, and prints each word's address and a name for it.
 */
#include "memory/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGE = 1 << 20, FILE_OFFSET = 8192 };

struct {
    char tag;
    struct {
        short kind;
        union {
            int hits;
        };
    } cells[3][5];
} grid;

struct {
    int key, value;
} records[100000];

__thread struct {
    int first, second;
} own;

KERNEL void hammer(const char *what, void *word)
{
    printf("%s %p\n", what, word);
    FOR_CPU_MS(30)
    for (int i = 0; i < 20000; i++)
        __atomic_fetch_add((int *)word, 1, __ATOMIC_SEQ_CST); /* line: hammer */
}

static void *work(void *mains_local)
{
    int local = 0;
    hammer("own_stack", &local);
    hammer("other_stack", mains_local);
    hammer("thread_local", &own.second);
    hammer("library_thread_local", &errno);
    return NULL;
}

int main(int argc, char **argv)
{
    static int hidden;
    int local = 0;
    const int fd = open(argv[argc - 1], O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, LARGE) != 0)
        return 1;
    char *const first = calloc(1, LARGE), *const second = calloc(1, LARGE);
    hammer("field", &grid.cells[2][3].hits);
    hammer("element", &records[70000].value);
    hammer("static", &hidden);
    hammer("small_block", calloc(1, 64));
    hammer("large_block", first + 4096);
    hammer("next_large_block", second + 4096);
    hammer("file", mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, FILE_OFFSET));
    hammer("main_thread_local", &own.first);
    pthread_t thread;
    pthread_create(&thread, NULL, work, &local);
    pthread_join(thread, NULL);
    return 0;
}
