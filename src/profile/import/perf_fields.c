#include "profile/import/perf_fields.h"

enum {
    WORD = sizeof(uint64_t),
    BRANCH_SIZE = 3 * WORD,
    /* Older headers of the kernel lack these. */
    READ_HAS_LOST = 1 << 4,
    BRANCHES_HAVE_COUNTERS = 1 << 19,
};

static uint64_t words_of(uint64_t mask)
{
    return (uint64_t)__builtin_popcountll(mask);
}

static uint64_t word_at(struct cursor body, uint64_t index)
{
    cursor_bytes(&body, index * WORD);
    return cursor_u64(&body);
}

/* Counts from 1. */
static uint64_t word_from_end(struct cursor body, uint64_t index)
{
    cursor_bytes(&body, body.left - index * WORD);
    return cursor_u64(&body);
}

/* perf gives all its events the id in one place, so the first one tells where. */
static uint64_t id_of(uint64_t type, const struct perf_frame *frame)
{
    const bool is_sample = frame->type == PERF_RECORD_SAMPLE;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return is_sample ? word_at(frame->body, 0) : word_from_end(frame->body, 1);
    if (!(type & PERF_SAMPLE_ID))
        return 0;
    const uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t onwards = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    return is_sample ? word_at(frame->body, words_of(type & before))
                     : word_from_end(frame->body, words_of(type & onwards));
}

/* The records that perf makes up itself have the id 0, and the first event's layout. */
static const struct recorded_event *event_of(const struct perf_header *header,
                                             const struct perf_frame *frame)
{
    const struct recorded_event *const first = header->events.items;
    const uint64_t id = header->events.count > 1 ? id_of(first->attributes.sample_type, frame) : 0;
    if (!id)
        return first;
    const struct map_entry *const known =
        id == MAP_NO_KEY ? NULL : map_find(&header->event_of_id, id);
    return known ? first + known->value : NULL;
}

uint64_t perf_fields_time(const struct perf_header *header, const struct perf_frame *frame)
{
    const struct recorded_event *const event = event_of(header, frame);
    const uint64_t type = event ? event->attributes.sample_type : 0;
    const uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    const uint64_t onwards = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                             PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    uint64_t time = 0;
    if (type & PERF_SAMPLE_TIME && frame->type == PERF_RECORD_SAMPLE)
        time = word_at(frame->body, words_of(type & before));
    else if (type & PERF_SAMPLE_TIME && event->attributes.sample_id_all)
        time = word_from_end(frame->body, words_of(type & onwards));
    return time > INT64_MAX ? 0 : time;
}

static struct cursor take_items(struct cursor *body, uint64_t count, uint64_t item_size)
{
    return cursor_slice(body, count <= body->left ? count * item_size : UINT64_MAX);
}

static uint64_t time_words(uint64_t format)
{
    return words_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

/* A group has its times once, before the readings. A lone counter has them after its value. */
static uint64_t counter_words(uint64_t format)
{
    return 1 + words_of(format & (PERF_FORMAT_ID | READ_HAS_LOST)) +
           (format & PERF_FORMAT_GROUP ? 0 : time_words(format));
}

static struct cursor take_counters(struct cursor *body, uint64_t format)
{
    uint64_t count = 1;
    if (format & PERF_FORMAT_GROUP) {
        count = cursor_u64(body);
        cursor_bytes(body, time_words(format) * WORD);
    }
    const struct cursor counters = take_items(body, count, counter_words(format) * WORD);
    return format & PERF_FORMAT_ID ? counters : (struct cursor){0};
}

bool recorded_sample_next_counter(const struct perf_header *header, struct recorded_sample *sample,
                                  struct recorded_counter *out)
{
    const uint64_t format = header->events.items[sample->event].attributes.read_format;
    const struct cursor counter = cursor_slice(&sample->counters, counter_words(format) * WORD);
    *out = (struct recorded_counter){
        word_at(counter, format & PERF_FORMAT_GROUP ? 1 : 1 + time_words(format)),
        word_at(counter, 0)};
    return !sample->counters.failed;
}

static void skip_branches(struct cursor *body, uint64_t kinds)
{
    const uint64_t count = cursor_u64(body);
    cursor_bytes(body, kinds & PERF_SAMPLE_BRANCH_HW_INDEX ? WORD : 0);
    take_items(body, count, kinds & BRANCHES_HAVE_COUNTERS ? BRANCH_SIZE + WORD : BRANCH_SIZE);
}

static struct cursor take_stack(struct cursor *body)
{
    const uint64_t reserved = cursor_u64(body);
    struct cursor stack = cursor_slice(body, reserved);
    const uint64_t copied = reserved ? cursor_u64(body) : 0;
    stack.left = MIN(stack.left, copied);
    return stack;
}

static uint64_t take_word_if(struct cursor *body, uint64_t present, uint64_t otherwise)
{
    return present ? cursor_u64(body) : otherwise;
}

bool perf_fields_sample(const struct perf_header *header, const struct perf_frame *frame,
                        struct recorded_sample *out)
{
    const struct recorded_event *const event = event_of(header, frame);
    if (!event)
        return false;
    const struct perf_event_attr *const attributes = &event->attributes;
    const uint64_t type = attributes->sample_type;
    const uint64_t unused =
        PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    struct cursor body = frame->body;
    *out = (struct recorded_sample){.event = (size_t)(event - header->events.items)};
    take_word_if(&body, type & PERF_SAMPLE_IDENTIFIER, 0);
    out->ip = take_word_if(&body, type & PERF_SAMPLE_IP, 0);
    const uint64_t ids = take_word_if(&body, type & PERF_SAMPLE_TID, UINT64_MAX);
    out->pid = (int32_t)ids;
    out->tid = (int32_t)(ids >> 32);
    out->time_ns = take_word_if(&body, type & PERF_SAMPLE_TIME, 0);
    cursor_bytes(&body, words_of(type & unused) * WORD);
    out->period = take_word_if(&body, type & PERF_SAMPLE_PERIOD, recorded_event_period(event) ?: 1);
    if (type & PERF_SAMPLE_READ)
        out->counters = take_counters(&body, attributes->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        out->chain = take_items(&body, cursor_u64(&body), WORD);
    if (type & PERF_SAMPLE_RAW)
        cursor_bytes(&body, cursor_u32(&body));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&body, attributes->branch_sample_type);
    out->register_abi = take_word_if(&body, type & PERF_SAMPLE_REGS_USER, 0);
    if (out->register_abi)
        out->registers = take_items(&body, words_of(attributes->sample_regs_user), WORD);
    if (type & PERF_SAMPLE_STACK_USER)
        out->stack = take_stack(&body);
    return !body.failed;
}

static void take_identity(struct cursor *body, uint16_t flags, struct recorded_mapping *out)
{
    if (flags & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        const uint8_t size = (uint8_t)cursor_u32(body);
        const uint8_t *const bytes = cursor_bytes(body, PERF_BUILD_ID_SIZE);
        perf_build_id_text(bytes, bytes ? size : 0, out->build_id);
    } else {
        cursor_u64(body); /* the device */
        out->inode = cursor_u64(body);
        out->generation = (uint32_t)cursor_u64(body);
    }
    cursor_u64(body); /* protection and flags */
}

bool perf_fields_mapping(const struct perf_frame *frame, struct recorded_mapping *out)
{
    struct cursor body = frame->body;
    const unsigned mode = frame->flags & PERF_RECORD_MISC_CPUMODE_MASK;
    *out = (struct recorded_mapping){.is_kernel = mode == PERF_RECORD_MISC_KERNEL};
    out->is_code = !(frame->flags & PERF_RECORD_MISC_MMAP_DATA) &&
                   (out->is_kernel || mode == PERF_RECORD_MISC_USER);
    out->pid = (int32_t)cursor_u32(&body);
    out->tid = (int32_t)cursor_u32(&body);
    out->start = cursor_u64(&body);
    if (__builtin_add_overflow(out->start, cursor_u64(&body), &out->end))
        out->end = UINT64_MAX;
    out->file_offset = cursor_u64(&body);
    if (frame->type == PERF_RECORD_MMAP2)
        take_identity(&body, frame->flags, out);
    out->path = cursor_string(&body);
    return !body.failed;
}
