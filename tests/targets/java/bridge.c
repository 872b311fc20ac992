/* The native methods of shop.Bridge. It is built without frame pointers, and includes no jni.h, so
 * that one library serves every JDK: these few entries of the table of functions never move. */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

enum { GET_OBJECT_CLASS = 31, GET_METHOD_ID = 33, CALL_VOID_METHOD = 61 };

typedef void (*any_function)(void);
typedef const any_function *const *environment;

static volatile uint64_t sink;

int64_t Java_shop_Bridge_cpuNanos(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noipa)) static uint64_t grind_in_c(int turns)
{
    uint64_t value = sink;
    for (int i = 0; i < turns; i++)
        value = (value ^ value >> 7) * 31 + 1;
    return value;
}

void Java_shop_Bridge_grind(UNUSED environment env, UNUSED void *class, int turns)
{
    sink = grind_in_c(turns);
}

void Java_shop_Bridge_callBack(environment env, UNUSED void *class, void *task)
{
    void *const type = ((void *(*)(environment, void *))(*env)[GET_OBJECT_CLASS])(env, task);
    void *const run = ((void *(*)(environment, void *, const char *, const char *))(
        *env)[GET_METHOD_ID])(env, type, "run", "()V");
    ((void (*)(environment, void *, void *, ...))(*env)[CALL_VOID_METHOD])(env, task, run);
    sink++;
}

/* Nothing between here and the kernel saves the frame pointer. */
void Java_shop_Bridge_sleepForEver(void)
{
    for (;;)
        syscall(SYS_ppoll, 0, 0, 0, 0, 0);
}

void Java_shop_Bridge_stop(void)
{
    raise(SIGSTOP);
}

static void *find_variable(const char *type, const char *field)
{
    struct entry {
        const char *type, *field, *field_type;
        uint64_t is_static, offset;
        void *address;
    } *const *const table = dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
    const struct entry *entry = *table;
    while (strcmp(entry->type, type) != 0 || strcmp(entry->field, field) != 0)
        entry++;
    return entry->address;
}

void Java_shop_Bridge_pretendVersion(UNUSED environment env, UNUSED void *class, int version)
{
    *(int *)find_variable("Abstract_VM_Version", "_vm_major_version") = version;
}

/* As async-profiler does when it attaches. */
void Java_shop_Bridge_recordAllPositions(void)
{
    const struct option {
        char *value;
        const char *name;
        int flags, type;
    } *option = *(void **)find_variable("JVMFlag", "flags");
    while (strcmp(option->name, "DebugNonSafepoints") != 0)
        option++;
    *option->value = 1;
}
