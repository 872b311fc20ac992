/* JavaScript frames, from the V8 in Node.js. Its frames are on the stack, so perf's copy is enough,
 * and no thread is stopped for them. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_class v8_runtime;
