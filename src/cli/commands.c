#include "base/text.h"
#include "cli/command.h"

extern const struct command sample_command __attribute__((weak));
extern const struct command dappprof_command __attribute__((weak));
extern const struct command perfcnt_command __attribute__((weak));
extern const struct command dprof_command __attribute__((weak));
extern const struct command dplace_command __attribute__((weak));
extern const struct command dcpid_command __attribute__((weak));
extern const struct command dcpictl_command __attribute__((weak));
extern const struct command dcpiflush_command __attribute__((weak));
extern const struct command dcpiepoch_command __attribute__((weak));
extern const struct command dcpiquit_command __attribute__((weak));
extern const struct command dcpilabel_command __attribute__((weak));
extern const struct command dcpicat_command __attribute__((weak));
extern const struct command dcpiscan_command __attribute__((weak));
extern const struct command dcpiprof_command __attribute__((weak));
extern const struct command dcpilist_command __attribute__((weak));
extern const struct command dcpitopcounts_command __attribute__((weak));
extern const struct command dcpistats_command __attribute__((weak));
extern const struct command report_command __attribute__((weak));
extern const struct command diff_command __attribute__((weak));
extern const struct command doctor_command __attribute__((weak));

const struct command *const *commands_all(void)
{
    const struct command *const planned[] = {
        &sample_command,    &dappprof_command, &perfcnt_command,   &dprof_command,
        &dplace_command,    &dcpid_command,    &dcpictl_command,   &dcpiflush_command,
        &dcpiepoch_command, &dcpiquit_command, &dcpilabel_command, &dcpicat_command,
        &dcpiscan_command,  &dcpiprof_command, &dcpilist_command,  &dcpitopcounts_command,
        &dcpistats_command, &report_command,   &diff_command,      &doctor_command,
    };
    static const struct command *linked[COUNT_OF(planned) + 1];
    for (size_t i = 0, count = 0; i < COUNT_OF(planned); i++)
        if (planned[i])
            linked[count++] = planned[i];
    return linked;
}

const struct command *commands_find(const char *name)
{
    for (const struct command *const *command = commands_all(); *command; command++)
        if (text_equal((*command)->name, name))
            return *command;
    return NULL;
}
