/* Reshapes stacks so that Pyroscope keeps all that matters of them. It drops a frame without a
 * name, and the innermost frames of a deep stack. */
#pragma once

#include "profile/profile.h"

#define MARKER_LEFT_OUT "[frames left out]"

/* Names every location, and cuts the middle out of deep stacks. Two samples may then be alike. */
void push_fit_frames(struct profile *profile);
