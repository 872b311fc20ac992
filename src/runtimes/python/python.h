/* CPython. docs/runtimes.md says how its frames are found. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_class python_runtime;
