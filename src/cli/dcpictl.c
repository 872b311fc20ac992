/* dcpictl, and its short names. */
#include "base/text.h"
#include "cli/selection.h"
#include "daemon/control.h"

static struct error *ask(const struct selection_settings *settings, const char *request)
{
    const char *database = NULL;
    TRY(selection_database(settings, &database));
    AUTO_FREE char *reply = NULL;
    TRY(control_ask(database, request, &reply));
    fputs(reply, stdout);
    return NULL;
}

static struct error *run(void *settings, const struct arguments *arguments, int *status)
{
    (void)status;
    static const char *const requests[] = {CONTROL_FLUSH, CONTROL_EPOCH, CONTROL_QUIT,
                                           CONTROL_STATUS};
    AUTO_FREE struct text_list words = selection_words(arguments);
    if (words.count > 1)
        TRY(selection_take_database(settings, &words));
    for (size_t i = 0; i < COUNT_OF(requests) && words.count == 1; i++)
        if (text_equal(words.items[0], requests[i]))
            return ask(settings, requests[i]);
    return error_usage("give one of flush, epoch, quit and status");
}

static struct error *run_short(void *settings, const struct arguments *arguments,
                               const char *request)
{
    AUTO_FREE struct text_list words = selection_words(arguments);
    TRY(selection_take_database(settings, &words));
    if (words.count)
        return error_usage("the only operand is a database, in place of -db, and '%s' is none",
                           words.items[0]);
    return ask(settings, request);
}

static const struct option options[] = {DATABASE_OPTION(0), {0}};

const struct command dcpictl_command = {
    .name = "dcpictl",
    .is_tool = true,
    .summary = "Control a running dcpid",
    .usage = "dcpictl [[-db] DATABASE] flush|epoch|quit|status",
    .description = "flush   writes the samples so far, and returns once they are on the disk\n"
                   "epoch   does the same, starts a new epoch and prints its name\n"
                   "quit    does the same and ends the daemon\n"
                   "status  shows what is sampled, lost, written and pushed",
    .examples = "dcpictl -db /var/lib/dcpid status",
    .options = options,
    .settings_size = sizeof(struct selection_settings),
    .run = run,
};

#define SHORT_NAME(word, text) \
    static struct error *run_##word(void *settings, const struct arguments *arguments, \
                                    int *status) \
    { \
        (void)status; \
        return run_short(settings, arguments, #word); \
    } \
    const struct command dcpi##word##_command = { \
        .name = "dcpi" #word, \
        .is_tool = true, \
        .summary = (text), \
        .usage = "dcpi" #word " [[-db] DATABASE]", \
        .description = "The same as 'dcpictl " #word "'.", \
        .examples = "dcpi" #word " -db /var/lib/dcpid", \
        .options = options, \
        .settings_size = sizeof(struct selection_settings), \
        .run = run_##word, \
    }

SHORT_NAME(flush, "Have dcpid write its samples now");
SHORT_NAME(epoch, "Have dcpid start a new epoch");
SHORT_NAME(quit, "Have dcpid write its samples and end");
