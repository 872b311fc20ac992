/* Loads and unloads the library beside it, with all signals blocked for some of the rounds. With an
 * argument, `pause` or `abandoned`, it first waits for the test. */
#include "probe/truth.h"

#include <dlfcn.h>
#include <signal.h>

enum { LOADS = 6, CALLS = 10 };

static void on_signal(int signal)
{
    CHECK(!signal);
}

static int count_mappings(void)
{
    int lines = 0;
    FILE *const maps = fopen("/proc/self/maps", "r");
    for (int c = 0; c != EOF; c = fgetc(maps))
        lines += c == '\n';
    fclose(maps);
    return lines;
}

static void load_another_while_renamed(void)
{
    CHECK(rename("libplugin.so", "libmoved.so") == 0);
    CHECK(dlclose(dlopen("libanl.so.1", RTLD_NOW)) == 0);
    CHECK(rename("libmoved.so", "libplugin.so") == 0);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        pause_for_test();
    sigset_t all, mask;
    sigfillset(&all);
    /* Only probes that profkit has left behind let this signal through. */
    if (argc == 1 || argv[1][0] != 'a')
        signal(SIGURG, on_signal);
    for (int load = 0, mappings = 0; load < LOADS; load++) {
        sigprocmask(load % 2 ? SIG_BLOCK : SIG_UNBLOCK, &all, NULL);
        if (load == LOADS - 1)
            raise(SIGURG); /* it must stay pending */
        void *const library = dlopen("$ORIGIN/libplugin.so", load % 2 ? RTLD_NOW : RTLD_LAZY);
        CHECK(library);
        int (*const plugin_main)(int) = (int (*)(int))dlsym(library, "plugin_main");
        if (load == 1)
            load_another_while_renamed();
        for (int i = 0; i < CALLS; i++)
            CHECK(plugin_main(i) == i + 2);
        CHECK(dlclose(library) == 0);
        sigprocmask(SIG_BLOCK, NULL, &mask);
        CHECK(sigismember(&mask, SIGURG) == load % 2);
        CHECK(load < 2 || count_mappings() == mappings);
        mappings = count_mappings();
    }
    expect_calls("in_constructor", LOADS);
    expect_calls("in_plugin", LOADS * CALLS);
    return 0;
}
