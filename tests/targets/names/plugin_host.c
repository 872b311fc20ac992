/* Loads, runs and unloads each library that is named, and prints where its code was. An argument
 * that begins with ! is a shell command, and one with = a program to become. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words)
{
    for (int i = 1; i < count; i++) {
        if (words[i][0] == '=')
            return execl(words[i] + 1, words[i] + 1, NULL);
        if (words[i][0] == '!') {
            if (system(words[i] + 1) != 0) /* NOLINT(cert-env33-c) */
                return 1;
            continue;
        }
        void *const library = dlopen(words[i], RTLD_NOW);
        if (!library)
            return 1;
        void (*const run)(void) = dlsym(library, "plugin_run");
        run();
        dlclose(library);
        printf("%p\n", (void *)run);
    }
    return 0;
}
