#include "runtimes/host.h"

#include "base/hash.h"
#include "base/text.h"

void runtime_host_deinit(struct runtime_host *host)
{
    vector_deinit(&host->functions);
    vector_deinit(&host->notices);
    id_table_deinit(&host->function_index);
    string_pool_deinit(&host->strings);
}

bool runtime_file_holds(const struct runtime_host *host, uint64_t address)
{
    const struct image_info *const info = host->image ? image_info(host->image) : NULL;
    return info && address - host->bias - info->start < info->end - info->start;
}

static const char *intern_text(struct runtime_host *host, const char *text)
{
    return string_pool_intern_bytes(&host->strings, text, strnlen(text, RUNTIME_LONGEST_NAME));
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strnlen(text, RUNTIME_LONGEST_NAME));
}

uint32_t runtime_intern_function(struct runtime_host *host, const char *name, const char *file,
                                 uint32_t start_line)
{
    if (!*name)
        return 0;
    const uint64_t hash = hash_combine(hash_combine(hash_text(name), hash_text(file)), start_line);
    id_table_for_each (id, &host->function_index, hash) {
        const struct runtime_function *const known = runtime_function(host, id);
        if (known->start_line == start_line &&
            strncmp(known->name, name, RUNTIME_LONGEST_NAME) == 0 &&
            strncmp(known->file, file, RUNTIME_LONGEST_NAME) == 0)
            return id;
    }
    if (host->functions.count >= RUNTIME_MOST_FUNCTIONS) {
        runtime_notice(host, "A process has run more than %d functions. Later ones have no names.",
                       RUNTIME_MOST_FUNCTIONS);
        return 0;
    }
    vector_push(&host->functions, {intern_text(host, name), intern_text(host, file), start_line});
    id_table_add(&host->function_index, hash, (uint32_t)host->functions.count);
    return (uint32_t)host->functions.count;
}

void runtime_notice(struct runtime_host *host, const char *format, ...)
{
    if (host->notices.count >= RUNTIME_MOST_NOTICES)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_vformat(format, arguments);
    va_end(arguments);
    const char *const interned = string_pool_intern(&host->strings, text);
    vector_for_each (notice, &host->notices)
        if (*notice == interned)
            return;
    vector_push(&host->notices, interned);
}
