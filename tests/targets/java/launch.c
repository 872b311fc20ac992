/* Usage: launch LIBJVM CLASS [OPTION...]
 * Runs the class's `main` on the first thread, where `java` would start another. */
#include <dlfcn.h>
#include <stddef.h>

enum { FIND_CLASS = 6, GET_STATIC_METHOD_ID = 113, CALL_STATIC_VOID_METHOD = 141 };
enum { JNI_1_8 = 0x10008, MOST_OPTIONS = 32 };

typedef void (*any_function)(void);
typedef const any_function *const *environment;

struct option {
    const char *text;
    void *extra;
};

struct arguments {
    int version, count;
    struct option *options;
    unsigned char ignores_unknown;
};

int main(int count, char **words)
{
    struct option options[MOST_OPTIONS] = {0};
    struct arguments arguments = {JNI_1_8, 0, options, 0};
    for (int i = 3; i < count && arguments.count < MOST_OPTIONS; i++)
        options[arguments.count++].text = words[i];
    void *const library = count > 2 ? dlopen(words[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    int (*const create)(void **, environment *, struct arguments *) =
        library ? dlsym(library, "JNI_CreateJavaVM") : NULL;
    void *vm = NULL;
    environment env = NULL;
    if (!create || create(&vm, &env, &arguments))
        return 1;
    void *const class = ((void *(*)(environment, const char *))(*env)[FIND_CLASS])(env, words[2]);
    if (!class)
        return 1;
    void *const method = ((void *(*)(environment, void *, const char *, const char *))(
        *env)[GET_STATIC_METHOD_ID])(env, class, "main", "([Ljava/lang/String;)V");
    ((void (*)(environment, void *, void *, ...))(*env)[CALL_STATIC_VOID_METHOD])(env, class,
                                                                                  method, NULL);
    return 0;
}
