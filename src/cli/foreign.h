/* What another profiler leaves for the reader of its file to do. */
#pragma once

#include "profile/profile.h"

/* Demangles names and drops the frames that the file asks to. profkit's own profiles stay as they
 * are. */
void foreign_profile_finish(struct profile **profile);
