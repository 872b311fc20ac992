/* In 3.10 a code object knows only its own name. The qualified one is in the function that has this
 * very code, and among the constants of the code that defines it. Neither can be reached from a
 * frame, so they are sought in its callers, the class of its first argument, and its module. */
#pragma once

#include "runtimes/python/frame_chain.h"
#include "runtimes/python/objects.h"

/* Replaces `name`, which is that of the frame with this index, if it finds the qualified one. */
void python_qualify(struct python_view *view, const struct python_chain *chain, size_t index,
                    char name[PYTHON_TEXT_SIZE]);
