#include "push/queue.h"

#include "base/clock.h"
#include "base/hash.h"

#define FIRST_DELAY_NS (250 * NS_PER_MS)
#define LONGEST_DELAY_NS (60 * NS_PER_SECOND)
/* The server refuses an older profile anyway. */
#define LONGEST_WAIT_NS (3600 * NS_PER_SECOND)

enum { LONGEST_ASKED_SECONDS = 600 };

static void remove_request(struct push_queue *queue, struct push_request *request)
{
    queue->bytes -= request->size;
    free(request->body);
    const size_t later = --queue->requests.count - (size_t)(request - queue->requests.items);
    memmove(request, request + 1, later * sizeof *request);
}

size_t push_queue_add(struct push_queue *queue, char *body, uint64_t now_ns)
{
    const size_t size = strlen(body);
    size_t dropped = 0;
    queue->bytes += size;
    for (size_t i = 0; i < queue->requests.count && queue->bytes > queue->most_bytes;) {
        if (queue->requests.items[i].is_being_sent) {
            i++;
        } else {
            remove_request(queue, &queue->requests.items[i]);
            dropped++;
        }
    }
    vector_push(&queue->requests, {body, size, now_ns});
    return dropped;
}

static bool is_aside(const struct push_queue *queue, const struct push_request *request)
{
    return request->tries >= (queue->is_hurried ? 1 : PUSH_PROMPT_TRIES);
}

static struct push_request *next_in_line(const struct push_queue *queue)
{
    struct push_request *next = NULL;
    vector_for_each (request, &queue->requests) {
        if (!is_aside(queue, request))
            return request;
        if (!next || request->pause.until_ns < next->pause.until_ns)
            next = request;
    }
    return next;
}

const char *push_queue_start(struct push_queue *queue, uint64_t now_ns, uint64_t *due_ns)
{
    struct push_request *const next = next_in_line(queue);
    const uint64_t aside_ns = MAX(queue->of_aside.until_ns, queue->asked_until_ns);
    *due_ns = next ? queue->of_all.until_ns : UINT64_MAX;
    if (next && is_aside(queue, next)) {
        const uint64_t own_ns = MAX(aside_ns, next->pause.until_ns);
        *due_ns = MAX(*due_ns, own_ns);
    }
    if (!next || now_ns < *due_ns)
        return NULL;
    next->is_being_sent = true;
    return next->body;
}

/* Jitter keeps a fleet from coming back all at once. */
static void lengthen(struct push_pause *pause, uint64_t now_ns)
{
    pause->delay_ns = pause->delay_ns ? MIN(2 * pause->delay_ns, LONGEST_DELAY_NS) : FIRST_DELAY_NS;
    pause->until_ns = now_ns + pause->delay_ns / 2 + hash_word(now_ns) % (pause->delay_ns / 2);
}

static void postpone(struct push_queue *queue, struct push_request *request,
                     const struct http_reply *reply, uint64_t now_ns)
{
    const bool follows_another = queue->has_just_asked && request->turn != queue->turns;
    request->turn = ++queue->turns;
    request->tries =
        reply->retry_after ? PUSH_PROMPT_TRIES : MIN(request->tries + 1, PUSH_PROMPT_TRIES);
    if (is_aside(queue, request)) {
        queue->of_all = (struct push_pause){0};
        lengthen(&request->pause, now_ns);
        if (!queue->is_hurried)
            lengthen(&queue->of_aside, now_ns);
    } else {
        lengthen(&queue->of_all, now_ns);
    }
    if (!reply->retry_after)
        return;
    const uint64_t asked_ns =
        now_ns + (uint64_t)MIN(reply->retry_after, LONGEST_ASKED_SECONDS) * NS_PER_SECOND;
    request->pause.until_ns = asked_ns;
    if (queue->is_hurried)
        return;
    queue->asked_until_ns = asked_ns;
    if (follows_another)
        queue->of_all.until_ns = asked_ns;
}

static enum push_outcome outcome_of(long status)
{
    if (status == 0 || status == 408 || status == 429 || status / 100 == 5)
        return PUSH_TO_RETRY;
    return status / 100 == 2 ? PUSH_ACCEPTED : PUSH_REFUSED;
}

enum push_outcome push_queue_finish(struct push_queue *queue, const struct http_reply *reply,
                                    uint64_t now_ns)
{
    struct push_request *request = queue->requests.items;
    while (!request->is_being_sent)
        request++;
    request->is_being_sent = false;
    if (!reply->was_sent) {
        lengthen(&queue->of_all, now_ns);
        return PUSH_TO_RETRY;
    }
    enum push_outcome outcome = outcome_of(reply->status);
    if (outcome == PUSH_TO_RETRY)
        postpone(queue, request, reply, now_ns);
    else
        queue->of_all = queue->of_aside = (struct push_pause){0};
    queue->has_just_asked = outcome == PUSH_TO_RETRY && reply->retry_after;
    if (outcome == PUSH_TO_RETRY && now_ns > request->added_ns + LONGEST_WAIT_NS)
        outcome = PUSH_REFUSED;
    if (outcome != PUSH_TO_RETRY)
        remove_request(queue, request);
    return outcome;
}

bool push_queue_hurry(struct push_queue *queue)
{
    bool is_retrying = false, has_untried = false;
    vector_for_each (request, &queue->requests) {
        request->pause = (struct push_pause){0};
        is_retrying |= request->is_being_sent && request->tries;
        has_untried |= !request->tries;
    }
    queue->is_hurried = true;
    queue->of_all = queue->of_aside = (struct push_pause){0};
    queue->asked_until_ns = 0;
    return is_retrying && has_untried;
}

void push_queue_deinit(struct push_queue *queue)
{
    vector_for_each (request, &queue->requests)
        free(request->body);
    vector_deinit(&queue->requests);
}
