#include "probe/engine/refusal.h"

#include "arch/arch.h"
#include "base/text.h"
#include "probe/survey/survey.h"
#include "target/proc.h"
#include "target/sandbox.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define USE_SAMPLE "'profkit sample' can profile it."

static bool has_symbol(struct image_symbols symbols, const char *prefix)
{
    for (size_t i = 0; i < symbols.count; i++)
        if (text_starts_with(symbols.items[i].name, prefix))
            return true;
    return false;
}

static const char *unsafe_runtime(struct image *image)
{
    struct image_section section;
    if (image_find_section(image, ".go.buildinfo", &section) ||
        image_find_section(image, ".note.go.buildid", &section) ||
        image_find_section(image, ".gopclntab", &section))
        return "it is written in Go, whose runtime moves stacks and must know all code that runs";
    const struct image_symbols functions = image_functions(image);
    if (has_symbol(functions, "_ZN2v87Isolate"))
        return "it contains V8, which copies and checks its own code";
    if (has_symbol(functions, "BORINGSSL_integrity_test"))
        return "it contains BoringSSL's FIPS module, which checks its own code";
    return NULL;
}

struct error *refuse_image(struct image *image)
{
    const struct image_info *const info = image_info(image);
    if (!info->is_native)
        return error_new("it is not " ARCH_NAME_IN_TEXT " code");
    if (info->text_size > CODE_MAP_LARGEST_TEXT)
        return error_new("it has more than 1 GiB of code");
    const char *const why = image_has_text_relocations(image)
                                ? "the loader rewrites its code (text relocations)"
                                : unsafe_runtime(image);
    return why ? error_remedy(error_new("%s", why), USE_SAMPLE) : NULL;
}

static long status_number(pid_t id, const char *label)
{
    AUTO_FREE char *status = proc_read(id, "status");
    const char *const line = status ? strstr(status, label) : NULL;
    return line ? strtol(line + strlen(label), NULL, 10) : 0;
}

struct error *refuse_sandbox(pid_t tid)
{
    const enum sandbox sandbox = sandbox_of(tid);
    if (sandbox == SANDBOX_NONE || sandbox == SANDBOX_ALIKE)
        return NULL;
    return error_remedy(
        error_new("%s a seccomp filter of its own, which may kill it for what probes need",
                  sandbox == SANDBOX_OWN ? "it has" : "this kernel does not tell whether it has"),
        "If the filter allows mmap, mremap, memfd_create, madvise, tgkill, rt_sigprocmask and "
        "clock_gettime, pass --trust-seccomp.");
}

struct error *refuse_lost_privileges(pid_t pid)
{
    AUTO_FREE char *path = string_format("/proc/%d/exe", pid);
    struct stat file;
    struct statvfs mount;
    if (geteuid() == 0 || stat(path, &file) != 0 || statvfs(path, &mount) != 0 ||
        mount.f_flag & ST_NOSUID || status_number(pid, "\nNoNewPrivs:"))
        return NULL;
    if (!(file.st_mode & S_ISUID && file.st_uid != geteuid()) &&
        !(file.st_mode & S_ISGID && file.st_gid != getegid()) &&
        getxattr(path, "security.capability", NULL, 0) <= 0)
        return NULL;
    return error_remedy(
        error_new("it is set-uid or the like, and would lose its privileges if traced"),
        "Run profkit with sudo.");
}

const char *probe_caveat(struct image *executable)
{
    struct import_list imports = {0};
    const char *caveat = NULL;
    image_imports(executable, &imports);
    vector_for_each (import, &imports) {
        if (text_equal(import->name, "mlockall"))
            caveat = "may call mlockall, which would also lock the probes' counters (120 MB or "
                     "more), or fail on them";
        else if (text_equal(import->name, "__asan_init") || text_equal(import->name, "__lsan_init"))
            caveat =
                "has LeakSanitizer, which fails under a tracer unless it is given detect_leaks=0";
    }
    vector_deinit(&imports);
    return caveat;
}
