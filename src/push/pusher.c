#include "push/pusher.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/notice.h"
#include "base/text.h"
#include "push/http.h"
#include "push/pyroscope.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>

#define FIRST_DELAY_NS (250 * NS_PER_MS)
#define LONGEST_DELAY_NS (60 * NS_PER_SECOND)
#define LAST_CHANCE_NS (3 * NS_PER_SECOND)

enum { LONGEST_TOKEN = 16384 };

struct request {
    struct request *next;
    char *body;
};

struct pusher {
    struct pusher_options options;
    struct http_client *client;
    char *authorization, *tenant; /* whole header lines, or NULL */
    _Atomic uint64_t deadline_ns; /* for all sending; far off until the pusher is destroyed */
    pthread_t thread;

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t changed;
    struct request *first, *last; /* the request being sent is not among them */
    size_t queued_bytes;
    struct pusher_status status;
};

static bool is_ending(const struct pusher *pusher)
{
    return pusher->deadline_ns != UINT64_MAX;
}

static bool fits_a_header(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at))
            return false;
    return *text;
}

static struct error *read_token(const struct pusher_options *options, char **token)
{
    const char *const variable = getenv(PUSH_TOKEN_VARIABLE);
    if (options->token_file)
        TRY(file_read(options->token_file, LONGEST_TOKEN, token, NULL));
    else if (variable && *variable)
        *token = string_copy(variable);
    else
        return options->user ? error_usage("--push-user needs a token as its password") : NULL;
    const char *const mark = "\xef\xbb\xbf"; /* some editors start a file with it */
    const char *start = *token + (text_starts_with(*token, mark) ? strlen(mark) : 0);
    start += strspn(start, " \t\r\n");
    size_t length = strlen(start);
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    memmove(*token, start, length);
    (*token)[length] = '\0';
    return fits_a_header(*token) ? NULL
                                 : error_new("%s must hold a token: one word of printable ASCII",
                                             options->token_file ?: PUSH_TOKEN_VARIABLE);
}

/* On failure the old token stays. */
static struct error *renew_authorization(struct pusher *pusher)
{
    AUTO_FREE char *token = NULL;
    TRY(read_token(&pusher->options, &token));
    if (!token)
        return NULL;
    free(pusher->authorization);
    pusher->authorization = pyroscope_authorization(pusher->options.user, token);
    return NULL;
}

static struct http_reply post(struct pusher *pusher, const char *body)
{
    error_destroy(renew_authorization(pusher));
    const char *headers[4] = {"Content-Type: application/json", pusher->tenant};
    headers[pusher->tenant ? 2 : 1] = pusher->authorization;
    return http_post(pusher->client, headers, body, strlen(body));
}

static char *take_oldest(struct pusher *pusher)
{
    AUTO_FREE struct request *request = pusher->first;
    pusher->first = request->next;
    pusher->queued_bytes -= strlen(request->body);
    return request->body;
}

/* Returns whether the request is done with. */
static bool record_reply(struct pusher_status *status, const struct http_reply *reply)
{
    const long code = reply->status;
    if (code == 0 || code == 408 || code == 429 || code / 100 == 5) {
        status->retried++;
        snprintf(status->last_retry, sizeof status->last_retry, "%s", reply->description);
        return false;
    }
    if (code / 100 == 2) {
        status->sent++;
    } else {
        status->refused++;
        snprintf(status->last_refusal, sizeof status->last_refusal, "%s", reply->description);
    }
    status->waiting--;
    return true;
}

/* Jitter keeps a fleet from coming back all at once. The daemon's end cuts one wait short. */
static void back_off(struct pusher *pusher, uint64_t delay_ns, int64_t retry_after)
{
    const uint64_t now = clock_now_ns();
    const uint64_t asked_ns = (uint64_t)MIN(retry_after, 600) * NS_PER_SECOND;
    const uint64_t wait_ns = MAX(delay_ns / 2, asked_ns) + hash_word(now) % (delay_ns / 2);
    const uint64_t deadline_ns = pusher->deadline_ns;
    const struct timespec until = clock_timespec(MIN(now + wait_ns, deadline_ns));
    while (pusher->deadline_ns == deadline_ns &&
           pthread_cond_clockwait(&pusher->changed, &pusher->mutex, CLOCK_MONOTONIC, &until) == 0) {
    }
}

/* Entered and left with the mutex held. */
static void deliver(struct pusher *pusher, const char *body)
{
    for (uint64_t delay_ns = FIRST_DELAY_NS; clock_now_ns() < pusher->deadline_ns;
         delay_ns = MIN(delay_ns * 2, LONGEST_DELAY_NS)) {
        pthread_mutex_unlock(&pusher->mutex);
        const struct http_reply reply = post(pusher, body);
        pthread_mutex_lock(&pusher->mutex);
        const bool was_refused_before = pusher->status.refused;
        const bool is_done = record_reply(&pusher->status, &reply);
        if (pusher->status.refused && !was_refused_before)
            notice("the server refused a profile (%s); 'dcpictl status' counts such profiles",
                   reply.description);
        if (is_done)
            return;
        if (delay_ns == FIRST_DELAY_NS && !is_ending(pusher))
            notice("cannot push (%s); trying again", reply.description);
        back_off(pusher, delay_ns, reply.retry_after);
    }
}

static void *run(void *context)
{
    struct pusher *const pusher = context;
    pthread_mutex_lock(&pusher->mutex);
    while (pusher->first || !is_ending(pusher)) {
        AUTO_FREE char *body = pusher->first ? take_oldest(pusher) : NULL;
        if (body)
            deliver(pusher, body);
        else
            pthread_cond_wait(&pusher->changed, &pusher->mutex);
    }
    pthread_mutex_unlock(&pusher->mutex);
    return NULL;
}

static struct error *check_options(const struct pusher_options *options)
{
    const char *const url = options->url;
    if (!(text_starts_with(url, "http://") || text_starts_with(url, "https://")) ||
        !fits_a_header(url) || strchr("/:", strstr(url, "//")[2]) || strpbrk(url, "?#"))
        return error_usage("--push takes a server's URL, such as https://pyroscope.example:4040");
    if (options->tenant && !fits_a_header(options->tenant))
        return error_usage("--push-tenant takes one word of printable ASCII");
    if (options->ca_file && access(options->ca_file, R_OK) != 0)
        return error_errno(errno, "cannot read %s", options->ca_file);
    return NULL;
}

static struct error *start(struct pusher *pusher)
{
    const struct pusher_options *const options = &pusher->options;
    TRY(check_options(options));
    TRY(renew_authorization(pusher));
    if (options->tenant)
        pusher->tenant = string_format("X-Scope-OrgID: %s", options->tenant);
    AUTO_FREE char *url = pyroscope_url(options->url);
    const struct http_options http = {url, options->ca_file, options->timeout_ns,
                                      &pusher->deadline_ns};
    TRY(http_client_create(&http, &pusher->client));
    const int errnum = pthread_create(&pusher->thread, NULL, run, pusher);
    return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}

static void release(struct pusher *pusher)
{
    http_client_destroy(pusher->client);
    free(pusher->authorization);
    free(pusher->tenant);
    free(pusher);
}

struct error *pusher_create(const struct pusher_options *options, struct pusher **out)
{
    struct pusher *const pusher = memory_zeroed(1, sizeof *pusher);
    *pusher = (struct pusher){.options = *options,
                              .deadline_ns = UINT64_MAX,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    struct error *const error = start(pusher);
    if (error)
        release(pusher);
    else
        *out = pusher;
    return error;
}

void pusher_destroy(struct pusher *pusher)
{
    if (!pusher)
        return;
    pthread_mutex_lock(&pusher->mutex);
    pusher->deadline_ns = clock_now_ns() + LAST_CHANCE_NS;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->mutex);
    pthread_join(pusher->thread, NULL);
    const struct pusher_status *const status = &pusher->status;
    const uint64_t unsent = status->waiting + status->dropped;
    if (unsent)
        notice("%" PRIu64 " profile%s could not be pushed (%s)", unsent, text_plural(unsent),
               *status->last_retry ? status->last_retry : "the server is too slow");
    release(pusher);
}

static void enqueue(void *context, char *body)
{
    struct pusher *const pusher = context;
    struct request *const request = memory_copy(&(struct request){.body = body}, sizeof *request);
    pthread_mutex_lock(&pusher->mutex);
    pusher->queued_bytes += strlen(body);
    while (pusher->first && pusher->queued_bytes > pusher->options.queue_bytes) {
        free(take_oldest(pusher));
        pusher->status.dropped++;
        pusher->status.waiting--;
    }
    *(pusher->first ? &pusher->last->next : &pusher->first) = request;
    pusher->last = request;
    pusher->status.waiting++;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->mutex);
}

void pusher_submit(struct pusher *pusher, const struct profile *profile, const int64_t *values,
                   int64_t time_ns, int64_t duration_ns)
{
    const struct pyroscope_series series = {
        profile, values, time_ns, duration_ns, pusher->options.service, pusher->options.host};
    pyroscope_encode(&series, enqueue, pusher);
}

struct pusher_status pusher_status(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->mutex);
    const struct pusher_status status = pusher->status;
    pthread_mutex_unlock(&pusher->mutex);
    return status;
}
