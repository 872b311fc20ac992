/* Where V8's built-in code is: the interpreter, and much of the library. It is part of the file. To
 * have it near its own code, V8 maps it again, or copies it where it cannot, as in most containers.
 */
#pragma once

#include "runtimes/host.h"

enum { V8_MOST_COPIES = 64 }; /* each worker may have one */

struct v8_built_ins {
    uint64_t start, end; /* file addresses */
    uint64_t copy_biases[V8_MOST_COPIES];
    size_t copies_found;
};

bool v8_built_ins_find(struct image *image, struct v8_built_ins *out);
bool v8_built_ins_hold(const struct v8_built_ins *built_ins, uint64_t file_address);
bool v8_built_ins_copy_holds(const struct v8_built_ins *built_ins, uint64_t address);
/* Whether the code at `address` is a copy, which is then remembered. */
bool v8_built_ins_find_copy(struct v8_built_ins *built_ins, const struct runtime_host *host,
                            uint64_t address);
