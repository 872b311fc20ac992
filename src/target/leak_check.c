#include "target/leak_check.h"

#include "base/file.h"
#include "base/text.h"
#include "image/dynamic.h"

#include <fcntl.h>

enum { LONGEST_ENVIRONMENT = 16 << 20 };

static enum sanitizer find_in_executable(struct image *image)
{
    AUTO_FREE struct export_list exports = {0};
    AUTO_FREE struct import_list imports = {0};
    image_imports(image, &imports);
    image_exports(image, &exports);
    bool has_lsan = false, has_asan = false;
    /* GCC's static runtime exports nothing, but asks for the hooks that the program lacks. */
    vector_for_each (import, &imports) {
        has_lsan |= text_starts_with(import->name, "__lsan_");
        has_asan |= text_equal(import->name, "__asan_init");
    }
    vector_for_each (export, &exports) {
        has_lsan |= text_equal(export->name, "__lsan_do_leak_check");
        has_asan |= text_equal(export->name, "__asan_init");
    }
    return has_asan ? SANITIZER_ADDRESS : has_lsan ? SANITIZER_LEAK : SANITIZER_NONE;
}

static enum sanitizer find_in_file(const struct mapped_file *file)
{
    const char *const name = text_base_name(file->path);
    if (text_starts_with(name, "libasan.so") || text_starts_with(name, "libclang_rt.asan"))
        return SANITIZER_ADDRESS;
    if (text_starts_with(name, "liblsan.so"))
        return SANITIZER_LEAK;
    return file->image && image_info(file->image)->is_executable ? find_in_executable(file->image)
                                                                 : SANITIZER_NONE;
}

/* The last setting counts, and LSAN_OPTIONS comes last. Only AddressSanitizer reads both. */
static bool is_turned_off(pid_t tid, enum sanitizer sanitizer)
{
    static const char *const variables[] = {"ASAN_OPTIONS=", "LSAN_OPTIONS="};
    static const char option[] = "detect_leaks=";
    AUTO_CLOSE int fd = proc_open(tid, "environ", O_RDONLY);
    AUTO_FREE char *environment = NULL;
    size_t size = 0;
    if (fd >= 0)
        error_destroy(file_read_fd(fd, LONGEST_ENVIRONMENT, &environment, &size));
    const char *value = "1";
    for (size_t i = sanitizer == SANITIZER_ADDRESS ? 0 : 1; i < COUNT_OF(variables) && environment;
         i++)
        for (const char *entry = environment; entry < environment + size;
             entry += strlen(entry) + 1)
            for (const char *at = entry;
                 text_starts_with(entry, variables[i]) && (at = strstr(at, option));)
                value = at += strlen(option);
    return *value == '0' || text_starts_with(value, "false") || text_starts_with(value, "no");
}

bool leak_check_is_on(struct process *process)
{
    vector_for_each (module, &process->space.modules) {
        struct mapped_file *const file = module->file;
        if (!file || process->leak_check != LEAK_CHECK_NOT_SEEN)
            continue;
        file->sanitizer = file->sanitizer ?: find_in_file(file);
        if (file->sanitizer != SANITIZER_NONE)
            process->leak_check = is_turned_off(process->threads.items[0]->tid, file->sanitizer)
                                      ? LEAK_CHECK_OFF
                                      : LEAK_CHECK_ON;
    }
    return process->leak_check == LEAK_CHECK_ON;
}
