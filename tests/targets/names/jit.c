/* Usage: jit [NAME...]. Makes a function for each name, adds it to its perf map, and rests in it.
 * It prints the map's path, and at the end leaves half a line in the map. */
#include "generated_code.h"
#include "rest.h"

#include <stdio.h>
#include <sys/mman.h>

enum { SLOT_SIZE = 64 };

DEFINE_CODE(pattern, CODE_ENTER CODE_CALL_FIRST CODE_LEAVE);

APART static void callback(void)
{
    rest(REST_US);
}

int main(int count, char **words)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    puts(path);
    FILE *const map = fopen(path, "w");
    char *const code = mmap(NULL, SLOT_SIZE * count, PROT_READ | PROT_WRITE | PROT_EXEC,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || code == MAP_FAILED)
        return 1;
    fprintf(map, "not a line of a map\n%lx %x freed\n", (long)code, SLOT_SIZE * count);
    for (int i = 1; i < count; i++) {
        char *const function = copy_code(code + SLOT_SIZE * i, pattern, pattern_end);
        fprintf(map, "%lx %x %s\n", (long)function, SLOT_SIZE, words[i]);
        fflush(map);
        ((void (*)(void (*)(void)))function)(callback);
    }
    fprintf(map, "%lx %x half", (long)code, SLOT_SIZE * count);
    return fclose(map);
}
