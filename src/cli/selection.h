/* The options by which a command finds a database and selects from it. */
#pragma once

#include "cli/command.h"
#include "store/load.h"

#define DATABASE_VARIABLE "DCPIDB"

struct selection_settings {
    const char *database;
    struct text_list epochs;
    const char *label, *process, *cgroup, *host;
    bool defaults_to_all; /* of the epochs, in place of the latest */
};

#define SELECTION_OPTION(base, field, option_name, option_type, value, text) \
    { \
        .name = (option_name), .type = (option_type), \
        .offset = (base) + offsetof(struct selection_settings, field), .value_name = (value), \
        .help = (text) \
    }

/* Entries for an option table; `base` is the offset of a struct selection_settings. */
#define DATABASE_OPTION(base) \
    SELECTION_OPTION(base, database, "db", OPTION_TEXT, "DIR", "the database (default: $DCPIDB)")
#define FILTER_OPTIONS(base) \
    SELECTION_OPTION(base, label, "label", OPTION_TEXT, "LABEL", \
                     "only what dcpilabel ran under LABEL"), \
        SELECTION_OPTION(base, process, "process", OPTION_TEXT, "NAME", \
                         "only processes of this name"), \
        SELECTION_OPTION(base, cgroup, "cgroup", OPTION_TEXT, "PATH", \
                         "only this cgroup and those below it"), \
        SELECTION_OPTION(base, host, "host", OPTION_TEXT, "NAME", "only this host")
#define SELECTION_OPTIONS(base) \
    SELECTION_OPTION(base, epochs, "epoch", OPTION_TEXT_LIST, "WHICH", \
                     "NAME, latest, all, today, or FROM..TO as in 3d..1d; may repeat"), \
        FILTER_OPTIONS(base)

/* The selection that the options ask for; it points into `settings`. */
struct store_selection selection_from(const struct selection_settings *settings);
/* From the option, or else the environment. */
MUST_USE struct error *selection_database(const struct selection_settings *settings,
                                          const char **out);
/* Whether a plain argument names a database, or a part of one. After -db, none does. */
bool selection_is_database(const struct selection_settings *settings, const char *word);
/* Moves such an argument from `words` to `settings`. */
MUST_USE struct error *selection_take_database(struct selection_settings *settings,
                                               struct text_list *words);
/* Whether `word` names a saved profile, and not an image or an epoch. */
bool selection_is_profile_file(const char *word);
/* `directory` may also be one epoch of a database, or one host's part of that. `usual_epochs`
 * stands for the selection's if it has none. */
MUST_USE struct error *selection_load_directory(const char *directory, const char *usual_epochs,
                                                struct store_selection selection,
                                                struct profile **out);
/* Loads the saved profiles or the database among `words`, or else the usual one, by default its
 * latest epoch. The other words are images. Damaged files are named on standard error, and set
 * `*status`. Finding no sample is an error. */
MUST_USE struct error *selection_load(const struct selection_settings *settings,
                                      const struct text_list *words, enum store_detail detail,
                                      enum store_labels labels, struct profile **out, int *status);
/* The operands, with those after "--". The caller frees the items. */
struct text_list selection_words(const struct arguments *arguments);

#define SELECTION_DESCRIPTION \
    "Reads the latest epoch of DATABASE (or -db, or $DCPIDB), or saved profiles of any tool.\n" \
    "IMAGE is a path or a name, and covers all its builds; IMAGE@BUILDID picks one."

/* Whether $DCPIDB names one. */
bool selection_has_default_database(void);
