#include "base/json_writer.h"

#include "base/text.h"

#include <math.h>

static void write_string(FILE *stream, const char *text)
{
    AUTO_FREE char *escaped = text_escaped(text, NULL);
    fputc_unlocked('"', stream);
    for (const char *at = escaped; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc_unlocked('\\', stream);
        /* Only these two can end a script element or change how it is parsed. */
        if (*at == '<' && (at[1] == '/' || at[1] == '!'))
            fputs_unlocked("\\u003c", stream);
        else
            fputc_unlocked(*at, stream);
    }
    fputc_unlocked('"', stream);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        fputc_unlocked(',', json->stream);
    json->needs_comma = true;
    if (key) {
        write_string(json->stream, key);
        fputc_unlocked(':', json->stream);
    }
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    fputc_unlocked(bracket, json->stream);
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    fputc_unlocked(bracket, json->stream);
    json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    write_string(json->stream, text);
}

/* Large reports are millions of small numbers, for which printf takes most of the time. */
void json_integer(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    char digits[20];
    size_t count = 0;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        digits[count++] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        fputc_unlocked('-', json->stream);
    while (count)
        fputc_unlocked(digits[--count], json->stream);
}

void json_real(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value))
        fprintf(json->stream, "%.15g", value);
    else
        fputs("null", json->stream);
}

void json_boolean(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->stream);
}
