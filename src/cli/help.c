#include "cli/help.h"

enum { HELP_COLUMN = 26 };

void help_write_overview(FILE *stream)
{
    fputs("Usage: profkit COMMAND [ARG...]\n\n"
          "Profiles native Linux programs as they are shipped.\n\nCommands:\n",
          stream);
    for (const struct command *const *command = commands_all(); *command; command++)
        fprintf(stream, "  %-15s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExample:\n  profkit sample -- gzip -k big.log\n\n"
          "'profkit COMMAND --help' describes one command.\n",
          stream);
}

static void write_lines(const char *first_prefix, const char *prefix, const char *text,
                        FILE *stream)
{
    for (const char *at = text; *at;) {
        const size_t length = strcspn(at, "\n");
        fprintf(stream, "%s%.*s\n", at == text ? first_prefix : prefix, (int)length, at);
        at += length + (at[length] != '\0');
    }
}

static void write_option(const struct option *option, FILE *stream)
{
    int width = fprintf(stream, "  ");
    if (option->letter)
        width += fprintf(stream, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        width += fprintf(stream, "--%s", option->name);
    if (option->value_name)
        width += fprintf(stream, " %s", option->value_name);
    fprintf(stream, "%*s%s\n", MAX(HELP_COLUMN - width, 2), "", option->help);
}

void help_write_command(const struct command *command, FILE *stream)
{
    write_lines("Usage: ", "       ", command->usage, stream);
    fprintf(stream, "\n%s.\n", command->summary);
    if (command->description)
        write_lines("\n", "", command->description, stream);
    fputs("\nOptions:\n", stream);
    for_each_option (option, command)
        if (option->help)
            write_option(option, stream);
    write_option(&(struct option){.name = "help", .letter = 'h', .help = "show this help"}, stream);
    write_option(&(struct option){.name = "version", .help = "show the version"}, stream);
    if (command->examples)
        write_lines("\nExamples:\n  ", "  ", command->examples, stream);
}
