#include "base/notice.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/options.h"

#include <errno.h>

static void write_version(void)
{
    puts("profkit " PROFKIT_VERSION);
}

static struct error *dispatch(const struct command *command, char *const *argv, void *settings,
                              struct arguments *arguments, int *status)
{
    enum request request = REQUEST_RUN;
    TRY(options_parse(command, argv, settings, arguments, &request));
    if (request == REQUEST_RUN)
        return command->run(settings, arguments, status);
    if (request == REQUEST_HELP)
        help_write_command(command, stdout);
    else
        write_version();
    return NULL;
}

static struct error *run_command(const struct command *command, char *const *argv, int *status)
{
    notice_set_tool(command->name);
    if (command->is_left_out)
        return command->run(NULL, NULL, status);
    AUTO_FREE void *settings = memory_zeroed(1, command->settings_size);
    struct arguments arguments = {0};
    struct error *error = dispatch(command, argv, settings, &arguments, status);
    options_deinit(command, settings, &arguments);
    if (error && error->kind == ERROR_USAGE && !error->remedy)
        error = error_remedy(error, "See 'profkit %s --help'.", command->name);
    return error;
}

static struct error *run(char *const *argv, int *status)
{
    const struct command *command = argv[0] ? commands_find(text_base_name(argv[0])) : NULL;
    if (command && command->is_tool)
        return run_command(command, argv + 1, status);
    const char *const word = argv[0] ? argv[1] : NULL;
    if (!word) {
        help_write_overview(stderr);
        *status = ERROR_USAGE;
        return NULL;
    }
    if ((command = commands_find(word)))
        return run_command(command, argv + 2, status);

    const char *const name = word + strspn(word, "-");
    const bool wants_help = text_equal(name, "help") || text_equal(word, "-h");
    if (wants_help && argv[2] && (command = commands_find(argv[2])))
        help_write_command(command, stdout);
    else if (wants_help)
        help_write_overview(stdout);
    else if (text_equal(name, "version"))
        write_version();
    else
        return error_remedy(error_usage("unknown command '%s'", word),
                            "'profkit --help' lists the commands.");
    return NULL;
}

int main(int argc, char **argv)
{
    /* A helper process overwrites the originals with its own name. */
    static char **volatile words; /* stays reachable, for LeakSanitizer */
    words = memory_zeroed((size_t)argc + 1, sizeof *words);
    for (int i = 0; i < argc; i++)
        words[i] = string_copy(argv[i]);
    int status = 0;
    struct error *error = run(words, &status);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error = error_errno(errno ? errno : EIO, "cannot write to standard output");
    /* A reader that has left has ended the command too, and the pipeline expects its status. */
    if (error && error->errnum == EPIPE && status)
        error_destroy(TAKE(error));
    if (error)
        status = (int)error->kind;
    notice_error(error);
    return status;
}
