#include "push/pusher.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "base/text.h"
#include "push/pyroscope.h"
#include "push/queue.h"
#include "push/series.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>

#define LAST_CHANCE_NS (3 * NS_PER_SECOND)

enum { LONGEST_TOKEN = 16384 };

struct pusher {
    struct pusher_options options;
    struct http_client *client;
    char *authorization, *tenant;         /* whole header lines, or NULL */
    _Atomic uint64_t request_deadline_ns; /* for the one that is being sent */
    pthread_t thread;
    struct series_budget series; /* the caller's thread has these two */
    bool has_told_of_series;

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t changed;
    uint64_t deadline_ns; /* for all sending; far off until the pusher is destroyed */
    struct push_queue queue;
    bool is_failing; /* nothing has been accepted since a failure */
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

static void record(struct pusher *pusher, enum push_outcome outcome, const char *description)
{
    struct pusher_status *const status = &pusher->status;
    if (outcome == PUSH_ACCEPTED) {
        status->sent++;
        pusher->is_failing = false;
    } else if (outcome == PUSH_REFUSED) {
        snprintf(status->last_refusal, sizeof status->last_refusal, "%s", description);
        if (!status->refused++)
            notice("the server refused a profile (%s); 'dcpictl status' counts such profiles",
                   description);
    } else {
        status->retried++;
        snprintf(status->last_retry, sizeof status->last_retry, "%s", description);
        if (!pusher->is_failing && !is_ending(pusher))
            notice("cannot push (%s); trying again", description);
        pusher->is_failing = true;
    }
}

/* Sends one request, or waits for one to be due. Entered and left with the mutex held. */
static void step(struct pusher *pusher)
{
    uint64_t due_ns = 0;
    const char *const body = push_queue_start(&pusher->queue, clock_now_ns(), &due_ns);
    if (!body) {
        const struct timespec until = clock_timespec(MIN(due_ns, pusher->deadline_ns));
        pthread_cond_clockwait(&pusher->changed, &pusher->mutex, CLOCK_MONOTONIC, &until);
        return;
    }
    pusher->request_deadline_ns = pusher->deadline_ns;
    pthread_mutex_unlock(&pusher->mutex);
    const struct http_reply reply = post(pusher, body);
    pthread_mutex_lock(&pusher->mutex);
    record(pusher, push_queue_finish(&pusher->queue, &reply, clock_now_ns()), reply.description);
}

static void *run(void *context)
{
    struct pusher *const pusher = context;
    pthread_mutex_lock(&pusher->mutex);
    while (pusher->queue.requests.count ? clock_now_ns() < pusher->deadline_ns : !is_ending(pusher))
        step(pusher);
    pthread_mutex_unlock(&pusher->mutex);
    return NULL;
}

static struct error *check_options(const struct pusher_options *options)
{
    const char *const url = options->url;
    if (!(text_starts_with(url, "http://") || text_starts_with(url, "https://")) ||
        !fits_a_header(url) || strchr("/:", strstr(url, "//")[2]) || strpbrk(url, "?#"))
        return error_usage("--push takes a server's URL, such as https://pyroscope.example:4040");
    if (strlen(options->service) > PYROSCOPE_LONGEST_LABEL)
        return error_usage("--service takes at most %d bytes", PYROSCOPE_LONGEST_LABEL);
    if (options->tenant && !fits_a_header(options->tenant))
        return error_usage("--push-tenant takes one word of printable ASCII");
    if (options->ca_file && access(options->ca_file, R_OK) != 0)
        return error_errno(errno, "cannot read %s", options->ca_file);
    return NULL;
}

static void warn_of_plain_text(const struct pusher *pusher)
{
    const char *const url = pusher->options.url;
    if (!text_starts_with(url, "http://"))
        return;
    const char *const server = url + strlen("http://");
    if (pusher->authorization || memchr(server, '@', strcspn(server, "/")))
        notice("warning: http:// sends the %s unencrypted; use https://",
               pusher->authorization ? "token" : "URL's password");
}

static struct error *start(struct pusher *pusher)
{
    const struct pusher_options *const options = &pusher->options;
    TRY(check_options(options));
    TRY(renew_authorization(pusher));
    warn_of_plain_text(pusher);
    if (options->tenant)
        pusher->tenant = string_format("X-Scope-OrgID: %s", options->tenant);
    AUTO_FREE char *url = pyroscope_url(options->url);
    const struct http_options http = {url, options->ca_file, options->timeout_ns,
                                      &pusher->request_deadline_ns};
    TRY(http_client_create(&http, &pusher->client));
    const int errnum = pthread_create(&pusher->thread, NULL, run, pusher);
    return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}

static void release(struct pusher *pusher)
{
    http_client_destroy(pusher->client);
    free(pusher->authorization);
    free(pusher->tenant);
    push_queue_deinit(&pusher->queue);
    series_budget_deinit(&pusher->series);
    free(pusher);
}

struct error *pusher_create(const struct pusher_options *options, struct pusher **out)
{
    struct pusher *const pusher = memory_zeroed(1, sizeof *pusher);
    *pusher = (struct pusher){.options = *options,
                              .deadline_ns = UINT64_MAX,
                              .series = {options->most_series},
                              .queue = {options->queue_bytes},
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
    pusher->request_deadline_ns = push_queue_hurry(&pusher->queue) ? 0 : pusher->deadline_ns;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->mutex);
    pthread_join(pusher->thread, NULL);
    const struct pusher_status *const status = &pusher->status;
    const uint64_t unsent = pusher->queue.requests.count + status->dropped;
    if (unsent)
        notice("%" PRIu64 " profile%s could not be pushed (%s)", unsent, text_plural(unsent),
               *status->last_retry ? status->last_retry : "the server is too slow");
    release(pusher);
}

static void enqueue(void *context, char *body)
{
    struct pusher *const pusher = context;
    pthread_mutex_lock(&pusher->mutex);
    pusher->status.dropped += push_queue_add(&pusher->queue, body, clock_now_ns());
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->mutex);
}

void pusher_submit(struct pusher *pusher, const struct profile *profile, const int64_t *values,
                   int64_t duration_ns)
{
    AUTO_PROFILE struct profile *news = pyroscope_prepare(profile, values, duration_ns);
    if (series_budget_apply(&pusher->series, news, clock_now_ns()) && !pusher->has_told_of_series) {
        notice("there are more sets of labels than --push-series %" PRIu64
               " allows, so some samples are pushed with fewer labels",
               pusher->options.most_series);
        pusher->has_told_of_series = true;
    }
    const struct pyroscope_series series = {pusher->options.service, pusher->options.host};
    pyroscope_encode(&series, news, enqueue, pusher);
}

struct pusher_status pusher_status(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->mutex);
    struct pusher_status status = pusher->status;
    status.waiting = pusher->queue.requests.count;
    pthread_mutex_unlock(&pusher->mutex);
    return status;
}
