#include "store/epoch_range.h"

#include "base/number.h"
#include "base/text.h"
#include "store/database_path.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>
#include <time.h>

static const struct epoch_range ALL_TIME = {{.start = INT64_MIN},
                                            {.start = INT64_MAX, .serial = UINT_MAX}};

/* An epoch's name gives only the minute in which it started. */
static struct epoch_range between(int64_t from, int64_t to)
{
    return (struct epoch_range){{.start = from - from % 60}, {.start = to, .serial = UINT_MAX}};
}

static bool is_word(const char *text, const char *word)
{
    return strcasecmp(text, word) == 0;
}

/* A lone "M" is refused, since it may mean months. */
static unsigned seconds_in(const char *unit)
{
    static const struct {
        const char *letter, *short_name, *name;
        unsigned seconds;
    } units[] = {{"s", "sec", "second", 1},
                 {"m", "min", "minute", 60},
                 {"h", "hr", "hour", 3600},
                 {"d", "day", "day", 86400},
                 {"w", "wk", "week", 604800}};
    const size_t length = strlen(unit);
    const bool is_plural = length > 1 && tolower((unsigned char)unit[length - 1]) == 's';
    AUTO_FREE char *singular = string_format("%.*s", (int)(length - is_plural), unit);
    for (size_t i = 0; i < COUNT_OF(units) && !text_equal(unit, "M"); i++)
        if (is_word(unit, units[i].letter) || is_word(singular, units[i].short_name) ||
            is_word(singular, units[i].name))
            return units[i].seconds;
    return 0;
}

static bool parse_age(const char *text, int64_t *seconds)
{
    const size_t digits = strspn(text, "0123456789.");
    AUTO_FREE char *number = string_format("%.*s", (int)digits, text);
    AUTO_FREE char *unit = string_copy(text + digits + strspn(text + digits, " "));
    char *const space = strchr(unit, ' ');
    if (space && is_word(space, " ago"))
        *space = '\0';
    double amount = 0;
    if (!seconds_in(unit) || !number_parse_fraction(number, &amount) || amount > 1e10)
        return false;
    *seconds = (int64_t)(amount * seconds_in(unit));
    return true;
}

static int64_t seconds_of(struct tm parts, bool has_zone)
{
    const long offset = parts.tm_gmtoff;
    parts.tm_isdst = -1;
    return has_zone ? timegm(&parts) - offset : mktime(&parts);
}

static struct epoch_range whole_day(struct tm date, int days_back)
{
    struct tm day = {.tm_year = date.tm_year, .tm_mon = date.tm_mon};
    day.tm_mday = date.tm_mday - days_back;
    struct tm next_day = day;
    next_day.tm_mday++;
    return between(seconds_of(day, false), seconds_of(next_day, false) - 1);
}

static bool parse_date(const char *text, struct tm *parts, const char **rest)
{
    *rest = strptime(text, "%Y-%m-%d", parts);
    struct tm normal = *parts;
    timegm(&normal);
    return *rest && strspn(text, "0123456789") == 4 && normal.tm_mday == parts->tm_mday;
}

static bool parse_time(const char *text, struct epoch_range *out)
{
    struct tm parts = {0};
    const char *rest = NULL;
    if (!parse_date(text, &parts, &rest))
        return false;
    if (!*rest) {
        *out = whole_day(parts, 0);
        return true;
    }
    rest = strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M", &parts) : NULL;
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", &parts);
    const bool has_zone = rest && *rest;
    if (has_zone)
        rest = strptime(rest, "%z", &parts);
    *out = between(seconds_of(parts, has_zone), seconds_of(parts, has_zone));
    return rest && !*rest;
}

static bool parse_end(const char *text, const struct epoch_context *context,
                      struct epoch_range *out)
{
    int64_t age = 0;
    struct tm today;
    localtime_r(&(time_t){context->now}, &today);
    if (!*text)
        *out = ALL_TIME;
    else if (is_word(text, "latest"))
        *out = (struct epoch_range){context->latest, context->latest};
    else if (is_word(text, "today") || is_word(text, "yesterday"))
        *out = whole_day(today, is_word(text, "yesterday"));
    else if (is_word(text, "now") || parse_age(text, &age))
        *out = between(context->now - age, context->now - age);
    else if (epoch_parse(text, &out->first) ||
             database_holds_epoch_at(context->database, text, &out->first))
        out->last = out->first;
    else
        return parse_time(text, out);
    return true;
}

/* Completion leaves a slash after an epoch's name, and pasting leaves blanks. */
static char *trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    while (end > start + 1 && end[-1] == '/')
        end--;
    return string_format("%.*s", (int)(end - start), start);
}

/* The ".." between two ends, as opposed to one that is a part of a path; or NULL. */
static const char *find_dots(const char *text)
{
    const char *dots = strstr(text, "..");
    while (dots && dots[2] == '/' && (dots == text || dots[-1] == '/'))
        dots = strstr(dots + 2, "..");
    return dots;
}

static struct error *names_nothing(const char *text, const struct epoch_context *context)
{
    CLEANUP(database_path_deinit) struct database_path path = {0};
    if (context->database && database_path_find(text, &path) && *path.epoch.name && !path.host)
        return error_usage("'%s' is an epoch of another database than %s", text, context->database);
    return error_remedy(error_usage("'%s' names no epoch or time", text),
                        "Give an epoch's name, latest, all, today, yesterday, or FROM..TO, as in "
                        "3d..1d or 2026-05-19T08:00..2026-05-20.");
}

struct error *epoch_range_parse(const char *text, const struct epoch_context *context,
                                struct epoch_range *out)
{
    *out = ALL_TIME;
    const char *const dots = find_dots(text);
    const char *const text_end = text + strlen(text);
    AUTO_FREE char *from = trimmed(text, dots ?: text_end);
    if (!dots && is_word(from, "all"))
        return NULL;
    int64_t age = 0;
    AUTO_FREE char *to =
        dots ? trimmed(dots + 2, text_end) : string_copy(parse_age(from, &age) ? "" : from);
    struct epoch_range end;
    if ((!dots && !*from) || !parse_end(from, context, out) || !parse_end(to, context, &end))
        return names_nothing(text, context);
    out->last = end.last;
    if (epoch_compare(&out->first, &out->last) > 0)
        return error_usage("the range '%s' ends before it starts", text);
    return NULL;
}

bool epoch_range_holds(const struct epoch_range *range, const struct epoch *epoch)
{
    return epoch_compare(&range->first, epoch) <= 0 && epoch_compare(epoch, &range->last) <= 0;
}
