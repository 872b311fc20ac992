#include "report/profile_json.h"

void json_labels(struct json *json, const char *key, const struct profile_labels *labels)
{
    json_open(json, key, '{');
    vector_for_each (label, labels) {
        if (label->text)
            json_text(json, label->key, label->text);
        else
            json_integer(json, label->key, label->number);
    }
    json_close(json, '}');
}

void json_value_types(struct json *json, const char *key, const struct profile *profile)
{
    json_open(json, key, '[');
    for (size_t column = 0; column < profile->value_types.count; column++) {
        json_open(json, NULL, '{');
        json_text(json, "name", profile->value_types.items[column].name);
        json_text(json, "unit", profile->value_types.items[column].unit);
        json_integer(json, "total", profile_total(profile, column));
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_properties(struct json *json, const char *key, const struct profile *profile)
{
    json_open(json, key, '[');
    vector_for_each (property, &profile->properties) {
        json_open(json, NULL, '[');
        json_text(json, NULL, property->key);
        json_text(json, NULL, property->value);
        json_close(json, ']');
    }
    json_close(json, ']');
}
