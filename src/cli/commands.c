#include "base/text.h"
#include "cli/command.h"

extern const struct command sample_command;
extern const struct command dappprof_command;
extern const struct command dapptrace_command;
extern const struct command perfcnt_command;
extern const struct command heap_command;
extern const struct command dprof_command;
extern const struct command dplace_command;
extern const struct command dcpid_command;
extern const struct command dcpictl_command;
extern const struct command dcpiflush_command;
extern const struct command dcpiepoch_command;
extern const struct command dcpiquit_command;
extern const struct command dcpilabel_command;
extern const struct command dcpicat_command;
extern const struct command dcpiscan_command;
extern const struct command dcpiprof_command;
extern const struct command dcpilist_command;
extern const struct command dcpitopcounts_command;
extern const struct command dcpistats_command;
extern const struct command report_command;
extern const struct command diff_command;
extern const struct command doctor_command;

const struct command *const *commands_all(void)
{
    static const struct command *const all[] = {
        &sample_command,
        &dappprof_command,
        &dapptrace_command,
        &perfcnt_command,
        &heap_command,
        &dprof_command,
        &dplace_command,
        &dcpid_command,
        &dcpictl_command,
        &dcpiflush_command,
        &dcpiepoch_command,
        &dcpiquit_command,
        &dcpilabel_command,
        &dcpicat_command,
        &dcpiscan_command,
        &dcpiprof_command,
        &dcpilist_command,
        &dcpitopcounts_command,
        &dcpistats_command,
        &report_command,
        &diff_command,
        &doctor_command,
        NULL,
    };
    return all;
}

const struct command *commands_find(const char *name)
{
    for (const struct command *const *command = commands_all(); *command; command++)
        if (text_equal((*command)->name, name))
            return *command;
    return NULL;
}
