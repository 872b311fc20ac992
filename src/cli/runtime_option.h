/* The options of the tools that show the frames of Python, Java and JavaScript. */
#pragma once

#include "cli/command.h"
#include "collect/runtimes/runtime_stacks.h"

/* `at` is the offset of a struct runtime_options in the command's settings. */
/* clang-format off */
#define RUNTIME_OPTIONS(at) \
    {"native", 0, OPTION_FLAG, (at) + offsetof(struct runtime_options, is_off), NULL, \
     "leave out the frames of Python, Java and JavaScript"}, \
    {"runtime-frames", 0, OPTION_FLAG, (at) + offsetof(struct runtime_options, keeps_own_frames), \
     NULL, "keep the interpreter's own frames between those"}
/* clang-format on */
