/* LeakSanitizer attaches to a program's threads as it exits. It cannot read those that are traced
 * already, reports what they own as leaked, and fails the program. */
#pragma once

#include "target/address_space.h"

/* This reads every module's dynamic symbols, so the caller should keep the answer. */
bool leak_check_is_loaded(const struct address_space *space);
