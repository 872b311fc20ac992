/* Finds the very file that a process has mapped. Its path is only a hint: the file may be deleted,
 * replaced, or in another mount namespace, so a candidate counts only if its inode matches. Even
 * that number is given out again as soon as a file is gone. */
#include "target/file_cache.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "target/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum { LARGEST_IMAGE_FROM_MEMORY = 512 << 20, BUILD_ID_MARK_SIZE = 16 };

/* What the file system has for a mapping. */
struct candidate {
    char *path; /* NULL if the file was not found */
    struct stat status;
    bool is_gone; /* a newer file has its inode number, so no process maps it any more */
};

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

static int64_t content_stamp(const struct stat *status)
{
    return nanoseconds(status->st_mtim) ^ status->st_size;
}

/* Devices are not compared, and of the inode only the low half: on overlayfs and btrfs, `stat` and
 * the memory map disagree about the rest. */
static bool is_mapped_file(const struct stat *status, uint64_t inode)
{
    return S_ISREG(status->st_mode) && (uint32_t)status->st_ino == (uint32_t)inode;
}

/* Returns an O_PATH descriptor, since a path through the process goes when that ends. */
static int locate(pid_t pid, const struct proc_mapping *mapping, struct stat *status)
{
    for (int attempt = 0; attempt < 4; attempt++) {
        AUTO_FREE char *path = attempt == 0   ? string_format("/proc/%d/root%s", pid, mapping->path)
                               : attempt == 1 ? string_copy(mapping->path)
                               : attempt == 2
                                   ? string_format("/proc/%d/exe", pid)
                                   : string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                                   mapping->start, mapping->end);
        const int fd = open(path, O_PATH | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (fstat(fd, status) == 0 && is_mapped_file(status, mapping->inode))
            return fd;
        close(fd);
    }
    return -1;
}

static int open_to_read(const char *path)
{
    return path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

int file_cache_open_descriptor(pid_t pid, const struct proc_mapping *mapping)
{
    struct stat status;
    AUTO_CLOSE int place = locate(pid, mapping, &status);
    AUTO_FREE char *path = place < 0 ? NULL : string_format("/proc/self/fd/%d", place);
    return open_to_read(path);
}

/* 0 on a file system that does not tell. */
static uint32_t generation_of(const char *path)
{
    AUTO_CLOSE int fd = open_to_read(path);
    long generation = 0;
    return fd >= 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 ? (uint32_t)generation : 0;
}

static bool are_other_generations(uint32_t a, uint32_t b)
{
    return a && b && a != b;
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

static bool starts_as_elf(pid_t pid, uint64_t address)
{
    char magic[SELFMAG];
    return target_read(pid, address, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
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
        if (!start && !starts_as_elf(pid, part.start))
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

static void add_mark(struct mapped_file *file, uint64_t address, size_t largest)
{
    size_t size = 0;
    const uint8_t *const bytes = image_bytes_at(file->image, address, &size);
    size = MIN(size, largest);
    if (bytes)
        file->marks[file->mark_count++] =
            (struct file_mark){address, size, hash_bytes(bytes, size)};
}

static void choose_marks(struct mapped_file *file, bool is_from_memory)
{
    const struct image_info *const info = image_info(file->image);
    /* The C library goes only with an exec, which the program's own module shows. */
    if (text_starts_with(info->soname, "libc.so") || !info->segment_count)
        return;
    if (info->build_id_address) {
        add_mark(file, info->build_id_address, BUILD_ID_MARK_SIZE);
        return;
    }
    /* The header of a file that was put together from memory has been edited. */
    if (!info->segments[0].is_writable)
        add_mark(file, info->segments[0].address + (is_from_memory ? sizeof(Elf64_Ehdr) : 0),
                 LARGEST_MARK);
    add_mark(file, info->text_start, LARGEST_MARK);
}

static void open_image(struct mapped_file *file, pid_t pid, const struct proc_mapping *mapping,
                       const struct candidate *candidate)
{
    AUTO_CLOSE int fd = open_to_read(candidate->path);
    AUTO_FREE char *root = foreign_root(pid);
    struct error *const error = fd >= 0 ? image_open_fd(fd, file->path, root, &file->image)
                                : candidate->is_gone ? error_new("the file was deleted")
                                                     : open_from_memory(pid, mapping, &file->image);
    if (error) {
        file->image = NULL;
        file->failure = string_copy(error->message);
        error_destroy(error);
    } else {
        choose_marks(file, fd < 0);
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

bool file_cache_is_shared_memory(const char *path)
{
    return text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/zero") ||
           text_starts_with(path, "/SYSV") || text_starts_with(path, "/anon_hugepage");
}

void mapped_file_destroy(const struct file_cache *files, struct mapped_file *file)
{
    if (file->data && files->release_data)
        files->release_data(files->context, file->data);
    if (file->image)
        image_release(file->image);
    free(file->failure);
    free(file);
}

/* Only the first mark counts, because probes may have changed the code. */
static bool memory_holds_another(const struct mapped_file *file, pid_t pid,
                                 const struct proc_mapping *mapping)
{
    const struct file_mark *const mark = &file->marks[0];
    uint8_t found[LARGEST_MARK];
    uint64_t bias = 0;
    if (!file->mark_count || !mapping->is_executable)
        return false;
    return !image_bias(file->image, mapping->start, mapping->file_offset, &bias) ||
           (target_read(pid, mark->address + bias, found, mark->size) == mark->size &&
            hash_bytes(found, mark->size) != mark->hash);
}

/* A new link or mode changes the inode. So does a new file that was given the old one's date. */
static bool has_same_contents(const struct mapped_file *file, const char *path)
{
    struct mapped_file now = {0};
    error_destroy(image_open(path, &now.image));
    if (!now.image || !file->image) {
        image_release(now.image);
        return !now.image && !file->image;
    }
    choose_marks(&now, false);
    const char *const build_id = image_info(now.image)->build_id;
    const bool is_same =
        text_equal(build_id, image_info(file->image)->build_id) &&
        (*build_id || (memcmp(now.marks, file->marks, sizeof now.marks) == 0 &&
                       text_equal(image_content_hash(now.image), image_content_hash(file->image))));
    image_release(now.image);
    return is_same;
}

static bool is_behind(const struct mapped_file *file, pid_t pid, const struct proc_mapping *mapping,
                      const struct candidate *candidate)
{
    if (file->inode != mapping->inode ||
        are_other_generations(file->generation, mapping->generation))
        return false;
    if (candidate->is_gone)
        return file->generation == mapping->generation;
    if (!candidate->path)
        return !memory_holds_another(file, pid, mapping);
    return file->content_stamp == content_stamp(&candidate->status) &&
           (file->inode_changed_ns == nanoseconds(candidate->status.st_ctim) ||
            has_same_contents(file, candidate->path));
}

/* The usual case, in one system call: a known file is still at its path, untouched. */
static bool is_untouched(const struct mapped_file *file, const struct proc_mapping *mapping)
{
    struct stat status;
    return file->device == mapping->device && file->inode == mapping->inode &&
           !are_other_generations(file->generation, mapping->generation) &&
           stat(file->path, &status) == 0 && is_mapped_file(&status, file->inode) &&
           file->inode_changed_ns == nanoseconds(status.st_ctim) &&
           file->content_stamp == content_stamp(&status);
}

struct mapped_file *file_cache_open(struct file_cache *files, pid_t pid,
                                    const struct proc_mapping *mapping)
{
    if (text_equal(mapping->path, "[vdso]"))
        return mapping->start > UINT32_MAX ? open_vdso(files) : NULL;
    if (!mapping->inode || mapping->path[0] != '/')
        return NULL;
    const char *const path = string_pool_intern(&files->paths, mapping->path);
    struct map_entry *const chain =
        map_insert(&files->by_inode, hash_combine(mapping->device, mapping->inode) >> 1);
    struct mapped_file *file = chain->pointer;
    if (file && file->image && file->path == path && is_untouched(file, mapping))
        return file;
    struct candidate candidate = {0};
    AUTO_CLOSE int fd = locate(pid, mapping, &candidate.status);
    AUTO_FREE char *located = candidate.path =
        fd < 0 ? NULL : string_format("/proc/self/fd/%d", fd);
    const bool is_as_before =
        located && file && file->inode_changed_ns == nanoseconds(candidate.status.st_ctim);
    const uint32_t generation = is_as_before ? file->generation : generation_of(located);
    /* perf tells of a mapping some time after it was made. */
    if (are_other_generations(generation, mapping->generation))
        candidate = (struct candidate){.is_gone = true};
    while (file && !(file->path == path && is_behind(file, pid, mapping, &candidate)))
        file = file->next_of_inode;
    if (!file) {
        file = memory_zeroed(1, sizeof *file);
        *file = (struct mapped_file){.path = path,
                                     .device = mapping->device,
                                     .inode = mapping->inode,
                                     .generation = mapping->generation ?: generation,
                                     .next_of_inode = chain->pointer};
        chain->pointer = file;
        open_image(file, pid, mapping, &candidate);
    }
    if (candidate.path) {
        file->content_stamp = content_stamp(&candidate.status);
        file->inode_changed_ns = nanoseconds(candidate.status.st_ctim);
    }
    return !file->image && file_cache_is_shared_memory(path) ? NULL : file;
}

bool mapped_file_was_rewritten(const struct mapped_file *file, pid_t tid, uint64_t start,
                               uint64_t end)
{
    const struct image_info *const info = file->mark_count ? image_info(file->image) : NULL;
    if (!info || info->build_id_address || info->is_executable)
        return false;
    AUTO_FREE char *path = string_format("/proc/%d/root%s", tid, file->path);
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    if (is_mapped_file(&status, file->inode))
        return nanoseconds(status.st_ctim) != file->inode_changed_ns;
    /* Another file has its path. While the old one stays mapped, its link says "(deleted)". */
    AUTO_FREE char *link =
        string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, start, end);
    char mapped[PATH_MAX] = {0};
    return readlink(link, mapped, sizeof mapped - 1) > 0 && text_equal(mapped, file->path);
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
                mapped_file_destroy(files, file);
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
        mapped_file_destroy(files, files->vdso);
    *files = (struct file_cache){0};
}
