/* Prints, from the command tables, what is installed beside profkit.
 *
 *     describe tools | pages | man PAGE | completion
 */
#include "base/text.h"
#include "cli/command.h"

#include <ctype.h>

#define for_each_command(command) \
    for (const struct command *const *next = commands_all(), *(command); ((command) = *next); \
         next++)

static char *page_name(const struct command *command)
{
    return string_format("%s%s", command->is_tool ? "" : "profkit-", command->name);
}

/* `line_start` is put before each line. */
static void write_roff(const char *line_start, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (at == text || at[-1] == '\n')
            printf("%s%s", *at == '\n' ? ".sp" : "\\&", *at == '\n' ? "" : line_start);
        if (*at == '\\')
            fputs("\\e", stdout);
        else if (*at == '-')
            fputs("\\-", stdout);
        else if (*at == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*at);
    }
    if (!text_ends_with(text, "\n"))
        putchar('\n');
}

static void write_title(const char *page, const char *summary)
{
    fputs(".TH ", stdout);
    for (const char *at = page; *at; at++)
        putchar(toupper((unsigned char)*at));
    printf(" 1 \"\" \"profkit %s\" \"profkit\"\n.SH NAME\n%s \\- %c%s\n", PROFKIT_VERSION, page,
           tolower((unsigned char)summary[0]), summary + 1);
}

static void write_verbatim(const char *section, const char *line_start, const char *text)
{
    printf(".SH %s\n.nf\n", section);
    write_roff(line_start, text);
    puts(".fi");
}

static void write_option(const struct option *option)
{
    const char letter[] = {'-', option->letter, '\0'};
    AUTO_FREE char *heading =
        string_format("%s%s%s%s%s%s", option->letter ? letter : "",
                      option->letter && option->name ? ", " : "", option->name ? "--" : "",
                      option->name ?: "", option->value_name ? " " : "", option->value_name ?: "");
    puts(".TP\n.B");
    write_roff("", heading);
    write_roff("", option->help);
}

static void write_command_page(const struct command *command, const char *page)
{
    write_title(page, command->summary);
    write_verbatim("SYNOPSIS", command->is_tool ? "" : "profkit ", command->usage);
    puts(".SH DESCRIPTION");
    AUTO_FREE char *summary = string_format("%s.", command->summary);
    write_roff("", summary);
    if (command->description)
        write_roff("", command->description);
    puts(".SH OPTIONS");
    for_each_option (option, command)
        if (option->help)
            write_option(option);
    write_option(&(struct option){.name = "help", .letter = 'h', .help = "show this help"});
    write_option(&(struct option){.name = "version", .help = "show the version"});
    if (command->examples)
        write_verbatim("EXAMPLES", "", command->examples);
    puts(".SH SEE ALSO\n.BR profkit (1)");
}

static void write_overview_page(void)
{
    write_title("profkit", "Profile native Linux programs as they are shipped");
    write_verbatim("SYNOPSIS", "", "profkit COMMAND [ARG...]");
    puts(".SH COMMANDS\nA command whose page has its own name also runs by that name alone.");
    for_each_command(command)
    {
        AUTO_FREE char *page = page_name(command);
        printf(".TP\n.BR %s (1)\n", page);
        write_roff("", command->summary);
    }
    puts(".SH EXIT STATUS\n"
         "That of the launched command, or 128 and the signal that ended it; 126 if it cannot be\n"
         "executed and 127 if it is not found. 1 on a failure of profkit, and 2 on wrong usage.");
}

static int write_page(const char *wanted)
{
    for_each_command(command)
    {
        AUTO_FREE char *page = page_name(command);
        if (text_equal(page, wanted)) {
            write_command_page(command, page);
            return EXIT_SUCCESS;
        }
    }
    if (!text_equal(wanted, "profkit"))
        return EXIT_FAILURE;
    write_overview_page();
    return EXIT_SUCCESS;
}

static void write_spellings(const struct command *command, bool only_with_value)
{
    for_each_option (option, command) {
        if (only_with_value ? !option->value_name : !option->help)
            continue;
        if (option->letter)
            printf(" -%c", option->letter);
        if (option->name)
            printf(" --%s", option->name);
    }
}

static void write_names(bool only_tools, const char *separator)
{
    for_each_command(command) if (command->is_tool || !only_tools)
        printf("%s%s", command->name, separator);
}

/* The tables, for the logic in complete.bash. */
static void write_completion(void)
{
    puts("_profkit_describe() {\n    case $1 in");
    for_each_command(command)
    {
        printf("    %s) launches=%d options='--help --version", command->name,
               command->operand_style == OPERANDS_COMMAND);
        write_spellings(command, false);
        fputs("' valued='", stdout);
        write_spellings(command, true);
        puts(" ' ;;");
    }
    fputs("    *) commands='", stdout);
    write_names(false, " ");
    fputs("--help --version' ;;\n    esac\n}\ncomplete -o bashdefault -o default -F _profkit ",
          stdout);
    write_names(true, " ");
    puts("profkit");
}

static void write_page_names(void)
{
    puts("profkit");
    for_each_command(command)
    {
        AUTO_FREE char *page = page_name(command);
        puts(page);
    }
}

int main(int argc, char **argv)
{
    const char *const what = argc > 1 ? argv[1] : "";
    if (text_equal(what, "man") && argc > 2)
        return write_page(argv[2]);
    if (text_equal(what, "tools"))
        write_names(true, "\n");
    else if (text_equal(what, "pages"))
        write_page_names();
    else if (text_equal(what, "completion"))
        write_completion();
    else
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
