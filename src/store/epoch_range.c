#include "store/epoch_range.h"

#include "base/number.h"
#include "base/text.h"

#include <limits.h>
#include <time.h>

static const struct epoch_range ALL_TIME = {{.start = INT64_MIN},
                                            {.start = INT64_MAX, .serial = UINT_MAX}};

/* An epoch's name gives only the minute in which it started. */
static struct epoch_range between(int64_t from, int64_t to)
{
    return (struct epoch_range){{.start = from - from % 60}, {.start = to, .serial = UINT_MAX}};
}

static bool parse_age(const char *text, int64_t *seconds)
{
    static const char units[] = "smhdw";
    static const double unit_seconds[] = {1, 60, 3600, 86400, 604800};
    const size_t length = strlen(text);
    const char *const unit = length ? strchr(units, text[length - 1]) : NULL;
    if (!unit)
        return false;
    AUTO_FREE char *number = string_format("%.*s", (int)length - 1, text);
    double amount = 0;
    if (!number_parse_fraction(number, &amount) || amount > 1e10)
        return false;
    *seconds = (int64_t)(amount * unit_seconds[unit - units]);
    return true;
}

static int64_t seconds_of(struct tm parts, bool has_zone)
{
    const long offset = parts.tm_gmtoff;
    parts.tm_isdst = -1;
    return has_zone ? timegm(&parts) - offset : mktime(&parts);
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
        struct tm next_day = parts;
        next_day.tm_mday++;
        *out = between(seconds_of(parts, false), seconds_of(next_day, false) - 1);
        return true;
    }
    rest = strchr("T ", *rest) ? strptime(rest + 1, "%H:%M", &parts) : NULL;
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", &parts);
    const bool has_zone = rest && *rest;
    if (has_zone)
        rest = strptime(rest, "%z", &parts);
    *out = between(seconds_of(parts, has_zone), seconds_of(parts, has_zone));
    return rest && !*rest;
}

static bool parse_end(const char *text, const struct epoch *latest, int64_t now,
                      struct epoch_range *out)
{
    int64_t age = 0;
    if (!*text)
        *out = ALL_TIME;
    else if (text_equal(text, "latest"))
        *out = (struct epoch_range){*latest, *latest};
    else if (text_equal(text, "now") || parse_age(text, &age))
        *out = between(now - age, now - age);
    else if (epoch_parse(text, &out->first))
        out->last = out->first;
    else
        return parse_time(text, out);
    return true;
}

struct error *epoch_range_parse(const char *text, const struct epoch *latest, int64_t now,
                                struct epoch_range *out)
{
    *out = ALL_TIME;
    if (text_equal(text, "all"))
        return NULL;
    const char *const dots = strstr(text, "..");
    AUTO_FREE char *from = string_format("%.*s", dots ? (int)(dots - text) : INT_MAX, text);
    int64_t age = 0;
    const char *const to = dots ? dots + 2 : parse_age(text, &age) ? "" : text;
    struct epoch_range end;
    if (!*text || !parse_end(from, latest, now, out) || !parse_end(to, latest, now, &end))
        return error_remedy(error_usage("'%s' names no epoch or time", text),
                            "Give an epoch's name, latest, all, or FROM..TO, as in 3d..1d or "
                            "2026-05-19T08:00..2026-05-20.");
    out->last = end.last;
    if (epoch_compare(&out->first, &out->last) > 0)
        return error_usage("the range '%s' ends before it starts", text);
    return NULL;
}

bool epoch_range_holds(const struct epoch_range *range, const struct epoch *epoch)
{
    return epoch_compare(&range->first, epoch) <= 0 && epoch_compare(epoch, &range->last) <= 0;
}
