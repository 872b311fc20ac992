#include "push/pyroscope.h"

#include "base/clock.h"
#include "base/gzip.h"
#include "base/hash.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/extract.h"
#include "profile/pprof/pprof.h"
#include "push/frames.h"

#include <inttypes.h>
#include <sys/random.h>

#define PUSH_PATH "/push.v1.PusherService/Push"
/* The server refuses what starts an hour ago, as it may after dcpid was stopped for long. */
#define OLDEST_START_NS (1800 * (int64_t)NS_PER_SECOND)

enum { MOST_SAMPLES = 16000, MOST_BYTES = 1900 * 1000 /* uncompressed */ };

static char *base64(const void *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *const text = memory_zeroed(size / 3 * 4 + 5, 1);
    for (size_t done = 0, at = 0; done < size; done += 3) {
        uint8_t group[3] = {0};
        const size_t count = MIN(size - done, 3);
        memcpy(group, (const uint8_t *)bytes + done, count);
        const unsigned bits = (unsigned)(group[0] << 16 | group[1] << 8 | group[2]);
        for (size_t i = 0; i < 4; i++)
            text[at++] = (char)(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
    return text;
}

static char *random_uuid(void)
{
    uint64_t bits[2] = {hash_word(clock_now_ns()), hash_word(clock_read_ns(CLOCK_REALTIME))};
    (void)!getrandom(bits, sizeof bits, GRND_NONBLOCK);
    return string_format("%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
                         bits[0] >> 32, bits[0] >> 16 & 0xffff, bits[0] & 0xfff,
                         0x8000 | bits[1] >> 50, bits[1] & 0xffffffffffff);
}

static void write_label(struct json *json, const char *name, const char *value)
{
    json_open(json, NULL, '{');
    json_text(json, "name", name);
    json_text(json, "value", value);
    json_close(json, '}');
}

static void write_sample(struct json *json, const uint8_t *pprof, size_t size)
{
    size_t compressed_size = 0;
    AUTO_FREE uint8_t *compressed = gzip_compress(pprof, size, &compressed_size);
    AUTO_FREE char *raw = base64(compressed, compressed_size);
    AUTO_FREE char *id = random_uuid();
    json_open(json, NULL, '{');
    json_text(json, "ID", id);
    json_text(json, "rawProfile", raw);
    json_close(json, '}');
}

static void write_series(struct json *json, const struct pyroscope_series *series,
                         const uint8_t *pprof, size_t size)
{
    json_open(json, NULL, '{');
    json_open(json, "labels", '[');
    write_label(json, "__name__", "process_cpu");
    write_label(json, "host", series->host);
    write_label(json, "service_name", series->service);
    json_close(json, ']');
    json_open(json, "samples", '[');
    write_sample(json, pprof, size);
    json_close(json, ']');
    json_close(json, '}');
}

static char *make_body(const struct pyroscope_series *series, const uint8_t *pprof, size_t size)
{
    char *body = NULL;
    size_t body_size = 0;
    struct json json = {open_memstream(&body, &body_size)};
    if (!json.stream)
        memory_exhausted();
    json_open(&json, NULL, '{');
    json_open(&json, "series", '[');
    write_series(&json, series, pprof, size);
    json_close(&json, ']');
    json_close(&json, '}');
    if (ferror(json.stream) || fclose(json.stream) != 0)
        memory_exhausted();
    return body;
}

/* Grafana looks for CPU time under the names that Go gives it. */
static bool name_as_cpu_time(struct profile *profile, const char *clock)
{
    AUTO_FREE char *counts = string_format("%s" VALUE_SAMPLES_SUFFIX, clock);
    AUTO_FREE char *period = string_format(PROPERTY_PERIOD_PREFIX "%s", clock);
    size_t column = 0;
    if (profile_find_value_type(profile, counts, &column))
        profile->value_types.items[column].name = profile_string(profile, VALUE_SAMPLES);
    if (!profile_find_value_type(profile, clock, &column))
        return false;
    profile->value_types.items[column].name = profile_string(profile, VALUE_CPU);
    profile->period_type = profile->value_types.items[column];
    profile->period = (int64_t)profile_property_number(profile, period);
    return true;
}

struct profile *pyroscope_prepare(const struct profile *profile, const int64_t *values,
                                  int64_t duration_ns)
{
    AUTO_FREE struct sample_list samples = {0};
    profile_list_nonzero(profile, values, profile->value_types.count, &samples);
    struct profile *const news = profile_extract(profile, values, samples.items, samples.count);
    news->duration_ns = duration_ns;
    news->time_ns = (int64_t)clock_read_ns(CLOCK_REALTIME) - MIN(duration_ns, OLDEST_START_NS);
    if (!name_as_cpu_time(news, EVENT_CPU_CLOCK))
        name_as_cpu_time(news, "task_clock");
    news->properties.count = 0; /* they describe the whole epoch */
    push_fit_frames(news);
    return news;
}

void pyroscope_encode(const struct pyroscope_series *series, const struct profile *profile,
                      void (*take)(void *context, char *body), void *context)
{
    AUTO_VECTOR(uint32_t) samples = {0};
    for (uint32_t i = 0; i < profile->samples.count; i++)
        vector_push(&samples, i);
    for (size_t done = 0, most = MOST_SAMPLES; done < samples.count;) {
        const size_t count = MIN(most, samples.count - done);
        AUTO_PROFILE struct profile *part =
            profile_extract(profile, profile->values.items, samples.items + done, count);
        AUTO_FREE uint8_t *bytes = NULL;
        size_t size = 0;
        pprof_encode(part, &bytes, &size);
        if (size > MOST_BYTES && count > 1) {
            most = count / 2;
            continue;
        }
        take(context, make_body(series, bytes, size));
        done += count;
    }
}

char *pyroscope_url(const char *server)
{
    if (text_ends_with(server, PUSH_PATH))
        return string_copy(server);
    const int length = (int)strlen(server) - text_ends_with(server, "/");
    return string_format("%.*s" PUSH_PATH, length, server);
}

char *pyroscope_authorization(const char *user, const char *token)
{
    if (!user)
        return string_format("Authorization: Bearer %s", token);
    AUTO_FREE char *pair = string_format("%s:%s", user, token);
    AUTO_FREE char *encoded = base64(pair, strlen(pair));
    return string_format("Authorization: Basic %s", encoded);
}
