#include "cli/options.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "target/launch.h"

#include <ctype.h>
#include <inttypes.h>

struct parser {
    const struct command *command;
    char *const *next; /* the words not yet read */
    void *settings;
    enum request request;
    const struct text_list *operands;
};

static void *field_of(const struct option *option, void *settings)
{
    return (char *)settings + option->offset;
}

static bool takes_value(const struct option *option)
{
    if (option->type == OPTION_CUSTOM)
        return option->value_name != NULL;
    return option->type != OPTION_FLAG && option->type != OPTION_DIVIDER;
}

struct error *options_parse_time(const char *what, const char *text, uint64_t unit_ns, uint64_t *ns)
{
    if (number_parse_time(text, unit_ns, ns) && *ns)
        return NULL;
    double amount = 0;
    const char *const unit = unit_ns == NS_PER_MS ? "milliseconds" : "seconds";
    if (number_parse_fraction(text, &amount) && amount > 1)
        return error_usage("%s of %s %s is too long", what, text, unit);
    return error_remedy(
        error_usage("%s must be a number of %s above 0, not '%s'", what, unit, text),
        "A time may also have a unit, from ns to d, as in 100ms, 1.5s or 2h, up to a century.");
}

static struct error *parse_number(const struct option *option, const char *spelling,
                                  const char *value, uint64_t *out)
{
    if (number_parse(value, out) && *out >= option->least && *out <= option->most)
        return NULL;
    return error_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                       spelling, option->least, option->most, value);
}

/* `value` is the one that was attached to the option, or NULL. */
static struct error *apply(struct parser *parser, const struct option *option, const char *spelling,
                           const char *value)
{
    if (value && !takes_value(option))
        return error_usage("%s takes no value", spelling);
    if (!value && takes_value(option) && *parser->next)
        value = *parser->next++;
    if ((!value && takes_value(option)) || (option->type == OPTION_TEXT_PAIR && !*parser->next))
        return error_usage("%s needs %s", spelling, option->value_name ?: "a value");

    void *const field = field_of(option, parser->settings);
    switch (option->type) {
    case OPTION_FLAG:
        *(bool *)field = true;
        break;
    case OPTION_TEXT:
        *(const char **)field = value;
        break;
    case OPTION_TEXT_LIST:
    case OPTION_TEXT_PAIR:
        vector_push((struct text_list *)field, value);
        if (option->type == OPTION_TEXT_PAIR)
            vector_push((struct text_list *)field, *parser->next++);
        break;
    case OPTION_NUMBER:
        return parse_number(option, spelling, value, field);
    case OPTION_SECONDS:
        return options_parse_time(spelling, value, NS_PER_SECOND, field);
    case OPTION_DIVIDER:
        if (*(size_t *)field)
            return error_usage("%s is given twice", spelling);
        *(size_t *)field = parser->operands->count + 1;
        break;
    case OPTION_CUSTOM:
        return option->parse(option, value, parser->settings);
    }
    return NULL;
}

static const struct option *find_long(const struct command *command, const char *name)
{
    for_each_option (option, command)
        if (option->name && text_equal(option->name, name))
            return option;
    return NULL;
}

static const struct option *find_letter(const struct command *command, char letter)
{
    for_each_option (option, command)
        if (option->letter == letter)
            return option;
    return NULL;
}

/* A command's own options follow its name, which was then taken for an operand. */
static struct error *refuse_unknown(const struct parser *parser, const char *word)
{
    struct error *const error = error_usage("unknown option '%s'", word);
    vector_for_each (operand, parser->operands) {
        AUTO_FREE char *program = launch_find_command(*operand);
        if (program && strstr(parser->command->usage, "-- COMMAND"))
            return error_remedy(error,
                                "If it is meant for %s, put '--' before the command: %s %s-- %s %s",
                                *operand, parser->command->name,
                                operand == parser->operands->items ? "" : "... ", *operand, word);
    }
    return error;
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
    bool wants_help = false;
    for (const char *at = word + 1; *at; at++) {
        const struct option *const option = find_letter(parser->command, *at);
        if (!option && *at == 'h') {
            wants_help = true;
            continue;
        }
        if (!option)
            return refuse_unknown(parser, word);
        const char spelling[] = {'-', *at, '\0'};
        TRY(apply(parser, option, spelling, takes_value(option) && at[1] ? at + 1 : NULL));
        if (takes_value(option))
            break;
    }
    if (wants_help)
        parser->request = REQUEST_HELP;
    return NULL;
}

static struct error *parse_option(struct parser *parser, const char *word)
{
    AUTO_FREE char *spelling = string_format("%.*s", (int)strcspn(word, "="), word);
    const char *const name = spelling + (word[1] == '-' ? 2 : 1);
    const char *const equals = strchr(word, '=');
    const struct option *const option = find_long(parser->command, name);
    if (option)
        return apply(parser, option, spelling, equals ? equals + 1 : NULL);
    if (text_equal(name, "help"))
        parser->request = REQUEST_HELP;
    else if (text_equal(name, "version"))
        parser->request = REQUEST_VERSION;
    else
        return parse_letters(parser, word);
    return NULL;
}

/* A negative number is left for the command to refuse as the number that it is. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && word[1] != '.';
}

struct error *options_parse(const struct command *command, char *const *argv, void *settings,
                            struct arguments *arguments, enum request *request)
{
    struct parser parser = {command, argv, settings, REQUEST_RUN, &arguments->operands};
    while (*parser.next && parser.request == REQUEST_RUN && !arguments->command) {
        const char *const word = *parser.next++;
        if (text_equal(word, "--") && !*parser.next)
            return error_usage("nothing follows '--'");
        if (text_equal(word, "--"))
            arguments->command = parser.next;
        else if (is_option(word))
            TRY(parse_option(&parser, word));
        else if (command->operand_style == OPERANDS_COMMAND)
            arguments->command = parser.next - 1;
        else
            vector_push(&arguments->operands, word);
    }
    *request = parser.request;
    return NULL;
}

void options_deinit(const struct command *command, void *settings, struct arguments *arguments)
{
    for_each_option (option, command)
        if (option->type == OPTION_TEXT_LIST || option->type == OPTION_TEXT_PAIR)
            vector_deinit((struct text_list *)field_of(option, settings));
    vector_deinit(&arguments->operands);
}
