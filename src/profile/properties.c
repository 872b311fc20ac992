#include "base/number.h"
#include "base/text.h"
#include "profile/keys.h"
#include "profile/profile.h"

enum placement { REPLACE_FIRST, APPEND, APPEND_IF_NEW };

static void store(struct profile *profile, enum placement placement, const char *key,
                  const char *format, va_list arguments) __attribute__((format(printf, 4, 0)));

static void store(struct profile *profile, enum placement placement, const char *key,
                  const char *format, va_list arguments)
{
    AUTO_FREE char *value = string_vformat(format, arguments);
    const struct profile_property added = {profile_string(profile, key),
                                           profile_string(profile, value)};
    for (size_t i = 0; placement != APPEND && i < profile->properties.count; i++) {
        struct profile_property *const known = &profile->properties.items[i];
        if (known->key == added.key &&
            (placement == REPLACE_FIRST || known->value == added.value)) {
            *known = added;
            return;
        }
    }
    vector_push(&profile->properties, added);
}

void profile_set_property(struct profile *profile, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    store(profile, REPLACE_FIRST, key, format, arguments);
    va_end(arguments);
}

void profile_add_property(struct profile *profile, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    store(profile, APPEND, key, format, arguments);
    va_end(arguments);
}

void profile_add_property_once(struct profile *profile, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    store(profile, APPEND_IF_NEW, key, format, arguments);
    va_end(arguments);
}

void profile_remove_property(struct profile *profile, const char *key)
{
    size_t kept = 0;
    vector_for_each (property, &profile->properties)
        if (!text_equal(property->key, key))
            profile->properties.items[kept++] = *property;
    profile->properties.count = kept;
}

void profile_warn(struct profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    store(profile, APPEND_IF_NEW, PROPERTY_WARNING, format, arguments);
    va_end(arguments);
}

const char *profile_property(const struct profile *profile, const char *key)
{
    vector_for_each (property, &profile->properties)
        if (text_equal(property->key, key))
            return property->value;
    return NULL;
}

uint64_t profile_property_number(const struct profile *profile, const char *key)
{
    const char *const text = profile_property(profile, key);
    uint64_t number = 0;
    return text && number_parse(text, &number) ? number : 0;
}
