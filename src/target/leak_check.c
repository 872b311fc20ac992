#include "target/leak_check.h"

#include "base/file.h"
#include "base/text.h"
#include "image/dynamic.h"

#include <fcntl.h>

enum { LONGEST_ENVIRONMENT = 16 << 20 };

static bool is_in_executable(struct image *image)
{
    AUTO_FREE struct export_list exports = {0};
    AUTO_FREE struct import_list imports = {0};
    image_imports(image, &imports);
    /* GCC's static runtime exports nothing, but asks for the hooks that the program lacks. */
    vector_for_each (import, &imports)
        if (text_starts_with(import->name, "__lsan_") || text_equal(import->name, "__asan_init"))
            return true;
    image_exports(image, &exports);
    vector_for_each (export, &exports)
        if (text_equal(export->name, "__lsan_do_leak_check"))
            return true;
    return false;
}

static bool is_in_file(struct mapped_file *file)
{
    if (!file->is_checked_for_lsan) {
        const char *const name = text_base_name(file->path);
        file->is_checked_for_lsan = true;
        file->has_lsan = text_starts_with(name, "libasan.so") ||
                         text_starts_with(name, "liblsan.so") ||
                         text_starts_with(name, "libclang_rt.asan") ||
                         (file->image && image_info(file->image)->is_executable &&
                          is_in_executable(file->image));
    }
    return file->has_lsan;
}

/* The last setting counts, and LSAN_OPTIONS is read last. */
static bool is_turned_off(pid_t tid)
{
    static const char *const variables[] = {"ASAN_OPTIONS=", "LSAN_OPTIONS="};
    static const char option[] = "detect_leaks=";
    AUTO_CLOSE int fd = proc_open(tid, "environ", O_RDONLY);
    AUTO_FREE char *environment = NULL;
    size_t size = 0;
    if (fd >= 0)
        error_destroy(file_read_fd(fd, LONGEST_ENVIRONMENT, &environment, &size));
    const char *value = "1";
    for (size_t i = 0; i < COUNT_OF(variables) && environment; i++)
        for (const char *entry = environment; entry < environment + size;
             entry += strlen(entry) + 1)
            for (const char *at = entry;
                 text_starts_with(entry, variables[i]) && (at = strstr(at, option));)
                value = at += strlen(option);
    return *value == '0' || text_starts_with(value, "false") || text_starts_with(value, "no");
}

bool leak_check_is_on(struct process *process)
{
    vector_for_each (module, &process->space.modules)
        if (process->leak_check == LEAK_CHECK_NOT_SEEN && module->file && is_in_file(module->file))
            process->leak_check =
                is_turned_off(process->threads.items[0]->tid) ? LEAK_CHECK_OFF : LEAK_CHECK_ON;
    return process->leak_check == LEAK_CHECK_ON;
}
