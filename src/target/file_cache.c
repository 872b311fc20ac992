/* Finds the very file that a process has mapped. Its path is only a hint: the file may be deleted,
 * replaced, or in another mount namespace, so a candidate counts only if its inode matches. */
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "target/address_space.h"
#include "target/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum { LARGEST_IMAGE_FROM_MEMORY = 512 << 20 };

static int64_t change_stamp(const struct stat *status)
{
    return status->st_mtim.tv_sec * (int64_t)NS_PER_SECOND + status->st_mtim.tv_nsec +
           status->st_size;
}

/* Devices are not compared, and of the inode only the low half: on overlayfs and btrfs, `stat` and
 * the memory map disagree about the rest. */
static bool is_mapped_file(const char *path, const struct proc_mapping *mapping,
                           struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           (uint32_t)status->st_ino == (uint32_t)mapping->inode;
}

static char *locate(pid_t pid, const struct proc_mapping *mapping, struct stat *status)
{
    for (int attempt = 0; attempt < 4; attempt++) {
        AUTO_FREE char *path = attempt == 0   ? string_format("/proc/%d/root%s", pid, mapping->path)
                               : attempt == 1 ? string_copy(mapping->path)
                               : attempt == 2
                                   ? string_format("/proc/%d/exe", pid)
                                   : string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                                   mapping->start, mapping->end);
        if (is_mapped_file(path, mapping, status))
            return TAKE(path);
    }
    return NULL;
}

/* NULL if the process sees the same files as profkit. */
static char *foreign_root(pid_t pid)
{
    AUTO_FREE char *root = string_format("/proc/%d/root", pid);
    AUTO_FREE char *mounts = string_format("/proc/%d/ns/mnt", pid);
    const char *const pairs[][2] = {{root, "/"}, {mounts, "/proc/self/ns/mnt"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct stat theirs, ours;
        if (stat(pairs[i][0], &theirs) == 0 && stat(pairs[i][1], &ours) == 0 &&
            (theirs.st_ino != ours.st_ino || theirs.st_dev != ours.st_dev))
            return TAKE(root);
    }
    return NULL;
}

/* The loaded parts of a file that is gone still hold its unwind table and exported names. */
static struct error *open_from_memory(pid_t pid, const struct proc_mapping *wanted,
                                      struct image **out)
{
    AUTO_FREE char *maps = proc_read(pid, "maps");
    AUTO_VECTOR(uint8_t) bytes = {0};
    struct proc_mapping part;
    uint64_t start = 0;
    for (char *at = maps; at && proc_next_mapping(&at, &part);) {
        const uint64_t size = part.end - part.start;
        if (part.inode != wanted->inode || part.device != wanted->device || !part.is_readable ||
            part.file_offset + size > LARGEST_IMAGE_FROM_MEMORY)
            continue;
        start = start ?: part.start;
        vector_resize(&bytes, MAX(bytes.count, part.file_offset + size));
        target_read(pid, part.start, bytes.items + part.file_offset, size);
    }
    if (bytes.count < sizeof(Elf64_Ehdr) || memcmp(bytes.items, ELFMAG, SELFMAG) != 0)
        return error_new("the file was deleted or replaced, or may not be read");
    Elf64_Ehdr *const header = (Elf64_Ehdr *)bytes.items;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return image_open_loaded(bytes.items, bytes.count, start, wanted->path, out);
}

static void open_image(struct mapped_file *file, pid_t pid, const struct proc_mapping *mapping,
                       const char *located)
{
    AUTO_CLOSE int fd = located ? open(located, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    AUTO_FREE char *root = foreign_root(pid);
    struct error *const error = fd >= 0 ? image_open_fd(fd, file->path, root, &file->image)
                                        : open_from_memory(pid, mapping, &file->image);
    if (error) {
        file->image = NULL;
        file->failure = string_copy(error->message);
        error_destroy(error);
    }
}

/* Every 64-bit process on a machine has the same vDSO, so profkit's own serves. */
static struct mapped_file *open_vdso(struct file_cache *files)
{
    const Elf64_Ehdr *const header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (files->vdso || !header)
        return files->vdso;
    files->vdso = memory_zeroed(1, sizeof *files->vdso);
    files->vdso->path = "[vdso]";
    const size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct error *const error = image_open_bytes(header, size, "[vdso]", &files->vdso->image);
    if (error)
        files->vdso->failure = string_copy(error->message);
    error_destroy(error);
    return files->vdso;
}

/* Shared memory, in which a JIT may keep its code, has a path too. */
static bool is_shared_memory(const char *path)
{
    return text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/zero") ||
           text_starts_with(path, "/SYSV") || text_starts_with(path, "/anon_hugepage");
}

struct mapped_file *file_cache_open(struct file_cache *files, pid_t pid,
                                    const struct proc_mapping *mapping)
{
    if (text_equal(mapping->path, "[vdso]"))
        return mapping->start > UINT32_MAX ? open_vdso(files) : NULL;
    if (!mapping->inode || mapping->path[0] != '/')
        return NULL;
    struct stat status;
    AUTO_FREE char *located = locate(pid, mapping, &status);
    const char *const path = string_pool_intern(&files->paths, mapping->path);
    struct map_entry *const chain =
        map_insert(&files->by_inode, hash_combine(mapping->device, mapping->inode) >> 1);
    struct mapped_file *file = chain->pointer;
    while (file && !(file->inode == mapping->inode && file->path == path &&
                     (!located || file->changed_ns == change_stamp(&status))))
        file = file->next_of_inode;
    if (!file) {
        file = memory_zeroed(1, sizeof *file);
        *file = (struct mapped_file){.path = path,
                                     .device = mapping->device,
                                     .inode = mapping->inode,
                                     .changed_ns = located ? change_stamp(&status) : 0,
                                     .next_of_inode = chain->pointer};
        chain->pointer = file;
        open_image(file, pid, mapping, located);
    }
    return !file->image && is_shared_memory(path) ? NULL : file;
}

static void destroy_file(struct file_cache *files, struct mapped_file *file)
{
    if (file->data && files->release_data)
        files->release_data(files->context, file->data);
    if (file->image)
        image_release(file->image);
    free(file->failure);
    free(file);
}

static void close_files(struct file_cache *files, bool even_if_used)
{
    struct map kept = {0};
    struct string_pool kept_paths = {0};
    map_for_each (chain, &files->by_inode) {
        struct mapped_file **link = (struct mapped_file **)&chain->pointer;
        for (struct mapped_file *file; (file = *link);) {
            if (file->users && !even_if_used) {
                file->path = string_pool_intern(&kept_paths, file->path);
                link = &file->next_of_inode;
            } else {
                *link = file->next_of_inode;
                destroy_file(files, file);
            }
        }
        if (chain->pointer)
            map_insert(&kept, chain->key)->pointer = chain->pointer;
    }
    map_deinit(&files->by_inode);
    string_pool_deinit(&files->paths);
    files->by_inode = kept;
    files->paths = kept_paths;
}

void file_cache_sweep(struct file_cache *files)
{
    close_files(files, false);
}

void file_cache_deinit(struct file_cache *files)
{
    close_files(files, true);
    if (files->vdso)
        destroy_file(files, files->vdso);
    *files = (struct file_cache){0};
}
