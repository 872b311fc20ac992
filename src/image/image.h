/* One ELF file. Addresses here are file addresses, as objdump shows them; add a module's bias for
 * run-time ones. Opening reads only the headers: symbols and debug files load on first use.
 * Pointers that come out of an image live as long as it does. A damaged table is not an error: it
 * answers as if it were absent. An image is used by one thread at a time. */
#pragma once

#include "base/error.h"
#include "image/image_info.h"

#include <libelf.h>

struct image;

struct image_section {
    const uint8_t *bytes; /* NULL if it has none in the file */
    uint64_t address, size;
};

/* Each gives one reference. `root` is the directory under which the target's absolute paths are
 * found, such as "/proc/42/root", or NULL; debug files are sought there too. `fd` stays the
 * caller's and may be closed at once; `bytes` are copied. */
MUST_USE struct error *image_open(const char *path, struct image **out);
MUST_USE struct error *image_open_fd(int fd, const char *path, const char *root,
                                     struct image **out);
MUST_USE struct error *image_open_bytes(const void *bytes, size_t size, const char *path,
                                        struct image **out);
/* For a file put together again from a process's memory, where its first byte was at `start`. */
MUST_USE struct error *image_open_loaded(const void *bytes, size_t size, uint64_t start,
                                         const char *path, struct image **out);
struct image *image_retain(struct image *image);
void image_release(struct image *image);

const struct image_info *image_info(const struct image *image);
/* For tables that this interface does not cover. */
Elf *image_elf(struct image *image);
bool image_find_section(struct image *image, const char *name, struct image_section *out);
/* The file's bytes at `address`, or NULL. `*size` gets how many follow in that segment. */
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t *size);
/* The bias of an image whose page at `file_offset` is mapped, executable, at `start`. */
bool image_bias(const struct image *image, uint64_t start, uint64_t file_offset, uint64_t *bias);
/* A stable hash of the file in lower-case hex, for images without a build id. */
const char *image_content_hash(struct image *image);

/* False once the file has been truncated or overwritten in place. Reading it is still safe, but
 * what is read is no longer this image. */
bool image_is_intact(const struct image *image);
/* Copies a file of at most `size_limit` bytes to memory, so that it stays intact. Returns the bytes
 * that this took. */
size_t image_preserve(struct image *image, size_t size_limit);

/* Frees the symbols and lines that were loaded on demand; those handed out before are then invalid.
 * libelf's and libdw's handles stay. */
void image_trim(struct image *image);
