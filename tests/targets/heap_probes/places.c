/* Allocates on unusual stacks, in new processes, and in libraries that come and go. The first
 * argument says how it ends; the others are libraries. */
#include "heap/own_books.h"

#include <alloca.h>
#include <assert.h>
#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { SIZE = 4096, DEPTH = 2000, STACK_SIZE = 64 << 10, PAGE = 4096, TURNS = 50 };

static ucontext_t home, away;
static volatile int sink;

static SITE void recurses(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char *const frame = alloca(16 + depth % 200);
    if (depth > 1)
        recurses(depth - 1);
    else
        TAKE(SIZE);
    frame[0] = 0;
}

static SITE void in_handler(int number)
{
    TAKE(SIZE);
    sink = number;
}

static SITE void raises(void)
{
    sink = raise(SIGUSR1);
}

static SITE void in_coroutine(void)
{
    for (;;) {
        TAKE(SIZE);
        swapcontext(&away, &home);
    }
}

/* Nothing is mapped above the coroutine's stack, so a read beyond its end would fault. */
static SITE void between_coroutines(void)
{
    char *const stack =
        mmap(NULL, STACK_SIZE + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + STACK_SIZE, PAGE, PROT_NONE);
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    makecontext(&away, in_coroutine, 0);
    for (int i = 0; i < TURNS; i++) {
        swapcontext(&home, &away);
        give(TAKE(SIZE));
    }
}

SITE void below_odd_frames(void)
{
    TAKE(SIZE);
}

/* The first has no unwind rules. Those of the second are false, and lead to an unmapped address. */
__asm__(".type without_rules, @function\nwithout_rules:\n"
        "sub $24, %rsp\ncall below_odd_frames\nadd $24, %rsp\nret\n"
        ".size without_rules, . - without_rules\n"
        ".type with_false_rules, @function\nwith_false_rules:\n.cfi_startproc\n"
        "push %rbp\n.cfi_def_cfa %rbp, 16\nmovabs $0x7ffffffff800, %rbp\n"
        "call below_odd_frames\npop %rbp\nret\n.cfi_endproc\n"
        ".size with_false_rules, . - with_false_rules");
void without_rules(void);
void with_false_rules(void);

/* The child's frees are not the parent's, whose own must still be seen. */
static SITE void around_children(void)
{
    const struct block kept = TAKE(SIZE), freed = TAKE(2L * SIZE);
    if (!fork()) {
        free(kept.address);
        free(freed.address);
        _exit(0);
    }
    wait(NULL);
    if (!vfork()) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(0);
    wait(NULL);
    pid_t child;
    assert(!posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ));
    wait(NULL);
    give(freed);
}

static SITE void from_libraries(char **paths)
{
    for (; *paths; paths++) {
        void *const library = dlopen(*paths, RTLD_NOW);
        assert(library);
        void *(*const take)(size_t) = dlsym(library, "mi_malloc");
        void (*const release)(void *) = dlsym(library, "mi_free");
        if (!take) {
            printf("plugin at %p\n", ((void *(*)(void))dlsym(library, "plugin"))());
            dlclose(library);
            continue;
        }
        const struct block freed = note(__func__, take(SIZE), SIZE);
        note(__func__, take(SIZE), SIZE);
        note_free(freed);
        release(freed.address);
    }
}

int main(int count, char **words)
{
    assert(count > 1);
    recurses(DEPTH);
    signal(SIGUSR1, in_handler);
    raises();
    between_coroutines();
    without_rules();
    with_false_rules();
    around_children();
    from_libraries(words + 2);
    print_sites();
    if (!strcmp(words[1], "crash"))
        __builtin_trap();
    _exit(0);
}
