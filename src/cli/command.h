/* A command is data: its options, its help and one function. Parsing, `--help`, `--version` and
 * the message for an error are the same for all, and are done for it. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct text_list {
    const char **items;
    size_t count, capacity;
};

/* What an option takes, and the type of the field that it fills. */
enum option_type {
    OPTION_FLAG,      /* bool */
    OPTION_TEXT,      /* const char *; the last one given */
    OPTION_TEXT_LIST, /* struct text_list; may repeat */
    OPTION_TEXT_PAIR, /* struct text_list; two values each time */
    OPTION_NUMBER,    /* uint64_t, from `least` to `most`; decimal or hex */
    OPTION_SECONDS,   /* uint64_t ns; a time above 0, in seconds unless it has a unit */
    OPTION_DIVIDER,   /* size_t: how many operands stand before it, plus one; no value */
    OPTION_CUSTOM,    /* `parse` decides; it takes a value if there is a `value_name` */
};

struct option {
    const char *name; /* after one dash or two; may be NULL if there is a letter */
    char letter;      /* or 0 */
    enum option_type type;
    size_t offset;          /* of the field in the command's settings */
    const char *value_name; /* for help: "FILE" */
    const char *help;       /* NULL hides another spelling of an option */
    uint64_t least, most;
    struct error *(*parse)(const struct option *option, const char *value, void *settings);
};

enum operand_style {
    OPERANDS_ANYWHERE, /* options and operands mix; `command` is what follows "--" */
    OPERANDS_COMMAND,  /* options end at "--" or the first operand; `command` is the rest */
};

struct arguments {
    struct text_list operands;
    char *const *command; /* NULL-terminated; NULL if there is none */
};

struct command {
    const char *name;
    bool is_tool;                 /* also runs through a link of that name */
    const char *summary;          /* one line, without a full stop */
    const char *usage;            /* one form a line, each starting with the name */
    const char *description;      /* paragraphs; may be NULL */
    const char *examples;         /* "# a remark" and command lines */
    const struct option *options; /* ends with an all-zero entry; may be NULL */
    enum operand_style operand_style;
    bool is_left_out;     /* of this build, so `run` only says so, whatever the arguments */
    size_t settings_size; /* the settings start as zeroes */
    /* `*status` starts at 0, and is the exit status if no error is returned. */
    struct error *(*run)(void *settings, const struct arguments *arguments, int *status);
};

#define for_each_option(option, command) \
    for (const struct option *(option) = (command)->options; \
         (option) && ((option)->name || (option)->letter); (option)++)

/* Every command, NULL-terminated. */
const struct command *const *commands_all(void);
const struct command *commands_find(const char *name);
