#include "cli/selection.h"
#include "daemon/control.h"
#include "target/launch.h"
#include "target/signals.h"

/* With $DCPIDB a bare name is a label, even if a database here has that name. */
static bool is_database(const struct selection_settings *settings, const char *word)
{
    return selection_is_database(settings, word) &&
           (strchr(word, '/') || !selection_has_default_database());
}

static struct error *run(void *context, const struct arguments *arguments, int *status)
{
    struct selection_settings *const settings = context;
    char *const *words = arguments->command;
    if (words && *words && is_database(settings, *words))
        settings->database = *words++;
    char *const *command = words && *words ? words + 1 : NULL;
    command += command && *command && strcmp(*command, "--") == 0;
    if (!command || !*command)
        return error_usage("a label and a command are needed");
    const char *const label = words[0];
    if (!*label || strlen(label) > LONGEST_LABEL)
        return error_usage("a label has 1 to %d bytes", LONGEST_LABEL);
    if (**command == '-')
        return error_usage("options go before the label, not after it: '%s'", *command);
    const char *database = NULL;
    TRY(selection_database(settings, &database));
    AUTO_FREE char *request = string_format(CONTROL_LABEL "%s", label);
    AUTO_FREE char *reply = NULL;
    TRY(control_ask(database, request, &reply));

    signals_hold();
    struct launch launch;
    TRY(launch_prepare(&(struct launch_options){.argv = command}, &launch));
    launch_release(&launch);
    struct error *const error = launch_confirm(&launch);
    *status = launch_wait(&launch);
    launch_deinit(&launch);
    return error;
}

static const struct option options[] = {DATABASE_OPTION(0), {0}};

const struct command dcpilabel_command = {
    .name = "dcpilabel",
    .is_tool = true,
    .summary = "Run a command with its samples kept apart under a label",
    .usage = "dcpilabel [[-db] DATABASE] LABEL COMMAND [ARG...]",
    .description = "All that the command starts has the label too. The other tools select it with\n"
                   "-label. A dcpid that samples this process must be running on the database.",
    .examples = "dcpilabel nightly make -j8\n"
                "dcpiflush && dcpiprof -label nightly",
    .options = options,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct selection_settings),
    .run = run,
};
