/* Moves code to anonymous memory at its old address, as loaders do to get huge pages.
 *
 * moved_text SECONDS           moves its own code, then works
 * moved_text copy LIBRARY      moves the library's, then runs it
 * moved_text replace LIBRARY   unloads the library, then runs generated code at its address
 * moved_text below LIBRARY     runs generated code in a nearly blank page just below the library */
#include "generated_code.h"
#include "rest.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define PAGE ((size_t)getpagesize())

enum { MOST_PAGES_IN_GAPS = 4096, ANYTHING = PROT_READ | PROT_WRITE | PROT_EXEC };

struct text {
    char *start; /* at first any address in it */
    size_t size;
};

DEFINE_CODE(pattern, CODE_ENTER CODE_CALL_FIRST CODE_LEAVE);

volatile long totals[512];

static int find_text(struct dl_phdr_info *object, size_t size, void *context)
{
    struct text *const text = context;
    for (size_t i = 0; size && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *const segment = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)text->start - start < segment->p_memsz) {
            text->start = (char *)(start - start % PAGE);
            text->size = (start % PAGE + segment->p_memsz + PAGE - 1) / PAGE * PAGE;
            return 1;
        }
    }
    return 0;
}

static struct text text_around(void *address)
{
    struct text text = {address};
    dl_iterate_phdr(find_text, &text);
    return text;
}

static char *map_blank(void *address, size_t size)
{
    return mmap(address, size, ANYTHING, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0),
                -1, 0);
}

APART static void add_up(void)
{
    for (long i = 0; i < 1000000; i++)
        totals[i % 512] += i;
}

APART static void work(double seconds)
{
    puts("ready");
    fflush(stdout);
    while ((double)clock() / CLOCKS_PER_SEC < seconds)
        add_up();
}

APART static void callback(void)
{
    rest(REST_US);
}

APART static int run_below(const char *path)
{
    /* With every gap filled, the library goes lowest, and what is below it is free. */
    for (int i = 0; i < MOST_PAGES_IN_GAPS; i++)
        if (mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            return 1;
    Dl_info library;
    if (!dladdr(dlsym(dlopen(path, RTLD_NOW), "plugin_run"), &library))
        return 1;
    const size_t size = (size_t)(pattern_end - pattern);
    char *const page = map_blank((char *)library.dli_fbase - PAGE, PAGE);
    ((void (*)(void (*)(void)))copy_code(page + PAGE - size, pattern, pattern_end))(callback);
    return 0;
}

int main(int count, char **words)
{
    if (strcmp(words[1], "below") == 0)
        exit(run_below(words[2]));
    void *const library = count > 2 ? dlopen(words[2], RTLD_NOW) : NULL;
    void *const run = library ? dlsym(library, "plugin_run") : (void *)main;
    const struct text text = text_around(run);
    char *const copy = copy_code(map_blank(NULL, text.size), text.start, text.start + text.size);
    if (!library) {
        mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start);
        mprotect(text.start, text.size, PROT_READ | PROT_EXEC);
        work(strtod(words[1], NULL));
    } else if (strcmp(words[1], "copy") == 0) {
        map_blank(text.start, text.size);
        rest(REST_US); /* so that it is seen while it is blank */
        copy_code(text.start, copy, copy + text.size);
        ((void (*)(void))run)();
    } else {
        ((void (*)(void))run)();
        dlclose(library);
        map_blank(text.start, text.size);
        copy_code(run, pattern, pattern_end);
        ((void (*)(void (*)(void)))run)(callback);
    }
    return 0;
}
