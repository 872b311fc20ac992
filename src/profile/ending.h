/* How the command that a tool launched ended. A run that failed may have done only a part of its
 * work, and would then look fast. */
#pragma once

#include "profile/profile.h"

/* One of the three below, "exit N" or a signal's name. A sum of runs has each that occurred. */
#define PROPERTY_ENDING "ending"
#define ENDING_SUCCESS "exit 0"
#define ENDING_RUNNING "running"         /* the profile ended first, as it was asked to */
#define ENDING_INTERRUPTED "interrupted" /* profkit was told to end */

/* From the best to the worst. */
enum ending_kind {
    ENDING_IS_UNKNOWN, /* no command was launched, or the profile does not say */
    ENDING_IS_SUCCESS,
    ENDING_IS_RUNNING,
    ENDING_IS_INTERRUPTION, /* of profkit or of the command: how a server usually ends */
    ENDING_IS_FAILURE,
};

struct ending {
    enum ending_kind kind;
    const char *text; /* the property's value; "" if unknown */
};

/* Adds the property, unless the profile has it with this text. */
void profile_add_ending(struct profile *profile, const char *text);
/* The worst of the profile's runs. */
struct ending profile_ending(const struct profile *profile);
/* What follows "the command": "was killed by SIGABRT". The caller frees it. */
NEVER_NULL char *ending_in_words(struct ending ending);
