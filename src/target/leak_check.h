/* LeakSanitizer attaches to a program's threads as it exits. It cannot read those that are traced
 * already, reports what they own as leaked, and fails the program. */
#pragma once

#include "target/process_tree.h"

/* Whether the process has it, and its environment does not turn it off. */
bool leak_check_is_on(struct process *process);
