/* bin/profkit in the tarball. It is static, and starts profkit through the loader and the libraries
 * that lie beside it, so it needs nothing of the system: no libc, no shell. It sets no variable,
 * because a launched command must keep its environment. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static int fail(const char *what, const char *path)
{
    fprintf(stderr, "profkit: cannot %s %s: %s.\n         Keep the unpacked folder together.\n",
            what, path, strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    char bin[PATH_MAX];
    const char *const started_as = (const char *)getauxval(AT_EXECFN);
    if (argc < 1 || !(realpath("/proc/self/exe", bin) || realpath(started_as, bin)))
        return fail("find", "its own folder");
    *strrchr(bin, '/') = '\0';

    /* The loader is named profkit, as the process takes its name. */
    char *libraries = NULL, *loader = NULL, *program = NULL;
    if (asprintf(&libraries, "%s/../lib/profkit", bin) < 0 ||
        asprintf(&loader, "%s/profkit", libraries) < 0 ||
        asprintf(&program, "%s/main", libraries) < 0)
        return fail("start from", bin);
    char *const before[] = {loader, "--library-path", "$ORIGIN", "--argv0", argv[0], program};
    const size_t count = sizeof before / sizeof *before;
    char **const words = calloc(count + (size_t)argc, sizeof *words);
    if (!words)
        return fail("start", program);
    memcpy(words, before, sizeof before);
    memcpy(words + count, argv + 1, (size_t)argc * sizeof *words);
    execv(loader, words);
    return fail("start", loader);
}
