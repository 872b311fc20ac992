#include "profile/ending.h"

#include "base/text.h"

void profile_add_ending(struct profile *profile, const char *text)
{
    profile_add_property_once(profile, PROPERTY_ENDING, "%s", text);
}

static enum ending_kind kind_of(const char *text)
{
    if (text_equal(text, ENDING_SUCCESS))
        return ENDING_IS_SUCCESS;
    if (text_equal(text, ENDING_RUNNING))
        return ENDING_IS_RUNNING;
    if (text_equal(text, ENDING_INTERRUPTED) || text_equal(text, "SIGINT") ||
        text_equal(text, "SIGTERM") || text_equal(text, "SIGHUP"))
        return ENDING_IS_INTERRUPTION;
    return ENDING_IS_FAILURE;
}

struct ending profile_ending(const struct profile *profile)
{
    struct ending worst = {ENDING_IS_UNKNOWN, ""};
    vector_for_each (property, &profile->properties)
        if (text_equal(property->key, PROPERTY_ENDING) && kind_of(property->value) > worst.kind)
            worst = (struct ending){kind_of(property->value), property->value};
    return worst;
}

char *ending_in_words(struct ending ending)
{
    if (text_starts_with(ending.text, "exit "))
        return string_format("exited with status %s", ending.text + strlen("exit "));
    if (text_equal(ending.text, ENDING_RUNNING))
        return string_copy("was still running");
    if (text_equal(ending.text, ENDING_INTERRUPTED))
        return string_copy("was interrupted");
    return string_format("was killed by %s", ending.text);
}
