#include "push/http.h"

#include "base/clock.h"
#include "base/memory.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#define LIBRARY "libcurl.so.4"
#define FUNCTION(name) __typeof__(curl_##name) *name /* NOLINT(bugprone-macro-parentheses) */
#define LOAD(name) (*(void **)&curl.name = dlsym(library, "curl_" #name))

static struct {
    FUNCTION(easy_init);
    FUNCTION(easy_cleanup);
    FUNCTION(easy_setopt);
    FUNCTION(easy_perform);
    FUNCTION(easy_getinfo);
    FUNCTION(easy_strerror);
    FUNCTION(slist_append);
    FUNCTION(slist_free_all);
} curl;

struct http_client {
    CURL *handle;
    const _Atomic uint64_t *deadline_ns;
    char failure[CURL_ERROR_SIZE];
    char body[200]; /* the start of the reply's */
};

static struct error *load_library(void)
{
    void *const library = dlopen(LIBRARY, RTLD_LAZY);
    if (library && LOAD(easy_init) && LOAD(easy_cleanup) && LOAD(easy_setopt) &&
        LOAD(easy_perform) && LOAD(easy_getinfo) && LOAD(easy_strerror) && LOAD(slist_append) &&
        LOAD(slist_free_all))
        return NULL;
    return error_remedy(error_new("pushing needs libcurl: %s", dlerror()),
                        "Install the package libcurl4.");
}

static size_t keep_start(const char *bytes, size_t size, size_t count, void *context)
{
    struct http_client *const client = context;
    const size_t used = strlen(client->body);
    memcpy(client->body + used, bytes, MIN(size * count, sizeof client->body - 1 - used));
    return size * count;
}

static int is_overdue(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                      curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return clock_now_ns() >= *((const struct http_client *)context)->deadline_ns;
}

struct error *http_client_create(const struct http_options *options, struct http_client **out)
{
    TRY(load_library());
    CURL *const handle = curl.easy_init();
    if (!handle)
        return error_new("libcurl failed to start");
    struct http_client *const client = memory_zeroed(1, sizeof *client);
    client->handle = handle;
    client->deadline_ns = options->deadline_ns;
    curl.easy_setopt(handle, CURLOPT_URL, options->url);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "profkit/" PROFKIT_VERSION);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(options->timeout_ns / NS_PER_MS) + 1);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, client->failure);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_start);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, client);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_overdue);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, client);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    if (options->ca_file)
        curl.easy_setopt(handle, CURLOPT_CAINFO, options->ca_file);
    *out = client;
    return NULL;
}

void http_client_destroy(struct http_client *client)
{
    if (client)
        curl.easy_cleanup(client->handle);
    free(client);
}

static struct http_reply read_reply(struct http_client *client, CURLcode code)
{
    long request_size = 0;
    curl.easy_getinfo(client->handle, CURLINFO_REQUEST_SIZE, &request_size);
    struct http_reply reply = {.was_sent = code == CURLE_OK || request_size > 0};
    if (code != CURLE_OK) {
        snprintf(reply.description, sizeof reply.description, "%s",
                 *client->failure ? client->failure : curl.easy_strerror(code));
        return reply;
    }
    curl_off_t retry_after = 0;
    curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply.status);
    curl.easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &retry_after);
    reply.retry_after = MAX(retry_after, 0);
    snprintf(reply.description, sizeof reply.description, "HTTP %ld%s%.*s", reply.status,
             *client->body ? ": " : "", (int)strcspn(client->body, "\r\n"), client->body);
    return reply;
}

struct http_reply http_post(struct http_client *client, const char *const *headers,
                            const char *body, size_t size)
{
    /* Waiting for "100 Continue" would cost a second with servers that never send it. */
    struct curl_slist *list = curl.slist_append(NULL, "Expect:");
    for (; *headers; headers++)
        list = curl.slist_append(list, *headers);
    memset(client->body, 0, sizeof client->body);
    client->failure[0] = '\0';
    curl.easy_setopt(client->handle, CURLOPT_HTTPHEADER, list);
    curl.easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl.easy_setopt(client->handle, CURLOPT_POSTFIELDS, body);
    const CURLcode code = curl.easy_perform(client->handle);
    curl.slist_free_all(list);
    return read_reply(client, code);
}
