/* Turns V8's frames in a finished walk into functions and lines, and folds its own code away. */
#pragma once

#include "runtimes/v8/step.h"

void v8_frames_describe(struct v8_reader *reader, const struct runtime_sample *sample,
                        struct runtime_edits *edits);
