/* The commands that patch or emulate a target's code, in a build for a CPU where they cannot. */
#include "arch/arch.h"
#include "cli/command.h"

static struct error *refuse(void *settings, const struct arguments *arguments, int *status)
{
    (void)settings, (void)arguments, (void)status;
    return error_remedy(error_new("this tool is not in profkit's build for " ARCH_NAME_IN_TEXT),
                        "sample and dcpid work here, and so does 'profkit report' on a profile "
                        "that this tool has saved on x86-64.");
}

#define LEFT_OUT(tool, has_link) \
    const struct command tool##_command = {.name = #tool, \
                                           .is_tool = (has_link), \
                                           .summary = "Not available on " ARCH_NAME_IN_TEXT, \
                                           .usage = #tool, \
                                           .is_left_out = true, \
                                           .run = refuse}

LEFT_OUT(dappprof, true);
LEFT_OUT(dapptrace, true);
LEFT_OUT(perfcnt, true);
LEFT_OUT(heap, false);
LEFT_OUT(dprof, true);
