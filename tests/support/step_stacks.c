/* Usage: step-stacks STEPS PROFILE COMMAND [ARG...]
 * Runs the command until it stops itself, and then saves its stack at each of so many instructions.
 * Sampling would seldom meet the one instruction at which a runtime's frames are half linked. */
#include "collect/stack_walker.h"
#include "profile/keys.h"
#include "profile/pprof/pprof.h"
#include "stepping.h"

int main(int count, char **words)
{
    const pid_t pid = count > 3 ? run_until_stop(words + 3) : 0;
    struct process_tree tree = {0};
    struct profile *const profile = profile_create();
    struct symbolizer *symbolizer = NULL;
    struct stack_walker *const walker = stack_walker_create(&tree);
    if (!pid || !process_tree_adopt(&tree, pid) ||
        symbolizer_create(profile, &(struct symbolizer_options){.skip_lines = true}, &symbolizer))
        return 1;
    profile_add_value_type(profile, VALUE_SAMPLES, "count");
    stack_walker_use_runtimes(walker, (struct runtime_options){0}, NULL);
    stack_walker_write_to(walker, profile, symbolizer);
    for (long left = strtol(words[1], NULL, 10); left > 0; left--) {
        struct snapshot snapshot = {process_tree_thread(&tree, pid), .is_still = true};
        struct saved_registers saved;
        if (!step_once(pid, &saved))
            return 1;
        registers_from_ptrace(&saved, &snapshot.registers);
        ++*profile_intern_sample(profile, stack_walker_capture(walker, &snapshot).token, 0);
    }
    symbolizer_resolve(symbolizer);
    FILE *const file = fopen(words[2], "w");
    if (file)
        pprof_write(profile, file);
    return !file || fclose(file);
}
