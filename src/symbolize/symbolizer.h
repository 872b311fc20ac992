/* Turns code addresses into the locations of one profile. Locating is a hash look-up, cheap enough
 * for every frame of every sample; names and lines are found later, once for each address. */
#pragma once

#include "image/image.h"
#include "profile/profile.h"
#include "symbolize/jit_map.h"

/* Take the symbols of `old`, a path or base name, from the file `new`. */
struct substitution {
    const char *old, *new;
};

struct symbolizer_options {
    const struct substitution *substitutions;
    size_t substitution_count;
    bool read_at_once;    /* load an image's symbols in `symbolizer_read_ahead` */
    bool skip_lines;      /* function names only: no DWARF */
    bool trim_as_it_goes; /* for a daemon: keep nothing of an image once its addresses are named */
};

/* A return address is named by the call before it. */
enum address_kind { ADDRESS_SAMPLED, ADDRESS_RETURN };

struct script_place {
    const char *image; /* what stands for one: "[python]" */
    const char *function, *file;
    uint32_t start_line, line;
};

struct symbolizer;

/* Fails only on a substitution that cannot be read. The profile must outlive the symbolizer. */
MUST_USE struct error *symbolizer_create(struct profile *profile,
                                         const struct symbolizer_options *options,
                                         struct symbolizer **out);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Each returns an id for `symbolizer_locate`, the same again for the same code. */
/* An image, which is retained; `bias` counts the first time only. Two files with one build id are
 * one image. */
uint32_t symbolizer_image(struct symbolizer *symbolizer, struct image *image, uint64_t bias);
/* A file that could not be read; addresses in it are file offsets, plus `bias` at run time. */
uint32_t symbolizer_unreadable(struct symbolizer *symbolizer, const char *path, uint64_t bias,
                               const char *reason);
/* The kernel and its modules. */
uint32_t symbolizer_kernel(struct symbolizer *symbolizer);
/* The code without a file in a process, named by its perf map. Call it while the process lives.
 * `instance` tells apart processes that had the same id. */
uint32_t symbolizer_jit(struct symbolizer *symbolizer, const struct jit_process *process,
                        uint64_t instance);
/* Gives such code a jitdump file, whose names come before the map's. It takes the descriptor. */
void symbolizer_set_jit_dump(struct symbolizer *symbolizer, uint32_t id, int fd);

/* The location of `address`: a file address in an image, a run-time address otherwise.
 * With `id` 0 it is an address in no mapping. */
uint32_t symbolizer_locate(struct symbolizer *symbolizer, uint32_t id, uint64_t address,
                           enum address_kind kind);
/* For code with a jitdump file, where an address may mean other code at another time. The file is
 * read only later, since compilers buffer it. So each slice of time gives a new location, and once
 * they are named many turn out to be equal: merging the profile makes those one. */
uint32_t symbolizer_locate_at_time(struct symbolizer *symbolizer, uint32_t id, uint64_t address,
                                   enum address_kind kind, uint64_t time_ns);
bool symbolizer_has_equal_locations(const struct symbolizer *symbolizer);
/* The location of a line in a runtime's function. It has no address, and is named at once. */
uint32_t symbolizer_locate_script(struct symbolizer *symbolizer, const struct script_place *place);
/* The linker's name for the function around a return address, before it is resolved; "" if it has
 * none. `*image` is NULL outside any. It loads the image's symbols, so no thread should be held. */
const char *symbolizer_peek(struct symbolizer *symbolizer, uint32_t location, struct image **image);

/* With `read_at_once`, loads the symbols of the images that are new since the last call. That can
 * take long, so no thread should be held meanwhile. */
void symbolizer_read_ahead(struct symbolizer *symbolizer);
/* Names the locations added since the last call. */
void symbolizer_resolve(struct symbolizer *symbolizer);
/* Resolves, then warns in the profile of the images without names: their share of the samples and
 * what to install. Call it once the samples are in. */
void symbolizer_finish(struct symbolizer *symbolizer);
