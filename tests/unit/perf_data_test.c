/* Recordings of random layout are written here, field by field as <linux/perf_event.h> lists them,
 * and must be read back. */
#include "collect/import/perf_import.h"
#include "events/perf/ring.h"
#include "profile/import/perf_fields.h"
#include "profile/import/perf_stream.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { ROUNDS = 300, EVENTS = 2, SAMPLES = 60, ROUND_LENGTH = 10, READ_HAS_LOST = 1 << 4 };

typedef VECTOR(uint8_t) byte_list;

struct recording {
    uint64_t seed;
    struct perf_event_attr events[EVENTS];
    byte_list bytes;
    struct perf_header header;
    size_t visited;
};

static void put(byte_list *out, const void *bytes, size_t size)
{
    vector_resize(out, out->count + size);
    if (size)
        memcpy(out->items + out->count - size, bytes, size);
}

static void put_if(byte_list *out, uint64_t is_present, uint64_t word)
{
    put(out, &word, is_present ? sizeof word : 0);
}

static void put_frame(byte_list *out, uint32_t type, const void *body, size_t size)
{
    const struct perf_event_header header = {type, PERF_RECORD_MISC_USER,
                                             (uint16_t)(sizeof header + size)};
    put(out, &header, sizeof header);
    put(out, body, size);
}

static void put_counter(byte_list *body, uint64_t format, uint64_t number)
{
    const bool is_group = format & PERF_FORMAT_GROUP;
    put_if(body, true, is_group ? 1 : 5 * number);
    put_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED, 77);
    put_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING, 77);
    put_if(body, is_group, 5 * number);
    put_if(body, format & PERF_FORMAT_ID, 1 + number % EVENTS);
    put_if(body, format & READ_HAS_LOST, 77);
}

/* Every field follows from the sample's number, which is also its time. */
static void put_sample(byte_list *out, const struct perf_event_attr *events, uint64_t number)
{
    const struct perf_event_attr *const event = &events[number % EVENTS];
    const uint64_t type = event->sample_type, id = 1 + number % EVENTS;
    AUTO_FREE byte_list body = {0};
    put_if(&body, type & PERF_SAMPLE_IDENTIFIER, id);
    put_if(&body, type & PERF_SAMPLE_IP, 0x1000 + number);
    put_if(&body, type & PERF_SAMPLE_TID, map_pair(8, 7));
    put_if(&body, type & PERF_SAMPLE_TIME, number);
    put_if(&body, type & PERF_SAMPLE_ADDR, 77);
    put_if(&body, type & PERF_SAMPLE_ID, id);
    put_if(&body, type & PERF_SAMPLE_STREAM_ID, 77);
    put_if(&body, type & PERF_SAMPLE_CPU, 77);
    put_if(&body, type & PERF_SAMPLE_PERIOD, 3 * number);
    if (type & PERF_SAMPLE_READ)
        put_counter(&body, event->read_format, number);
    for (uint64_t i = 0; i <= number % 4; i++)
        put_if(&body, type & PERF_SAMPLE_CALLCHAIN, number % 4);
    put_if(&body, type & PERF_SAMPLE_RAW, map_pair(77, 4));
    const bool has_index = event->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX;
    for (int i = 0; i < 4 + has_index; i++)
        put_if(&body, type & PERF_SAMPLE_BRANCH_STACK, 1);
    put_if(&body, type & PERF_SAMPLE_REGS_USER, PERF_SAMPLE_REGS_ABI_64);
    for (int i = 0; i < __builtin_popcountll(event->sample_regs_user); i++)
        put_if(&body, type & PERF_SAMPLE_REGS_USER, number);
    const uint64_t stack[] = {16, number, 77, 8};
    put(&body, stack, type & PERF_SAMPLE_STACK_USER ? sizeof stack : 0);
    put_if(&body, type & PERF_SAMPLE_DATA_SRC, 77);
    put_frame(out, PERF_RECORD_SAMPLE, body.items, body.count);
}

/* The stream is cut into records at any byte. */
static void put_compressed(struct recording *recording, ZSTD_CCtx *zstd, const byte_list *plain)
{
    uint8_t packed[16384];
    ZSTD_outBuffer out = {packed, sizeof packed};
    ZSTD_inBuffer in = {plain->items, plain->count};
    assert_int_equal(ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush), 0);
    for (size_t at = 0, size = 0; at < out.pos; at += size) {
        size = 1 + random_below(&recording->seed, out.pos - at);
        put_frame(&recording->bytes, PERF_TOOL_COMPRESSED, packed + at, size);
    }
}

static void put_events(struct recording *recording)
{
    uint64_t *const seed = &recording->seed;
    const bool are_alike = random_below(seed, 2);
    for (uint64_t i = 0; i < EVENTS; i++) {
        const uint64_t any =
            random_below(seed, PERF_SAMPLE_IDENTIFIER) & ~(uint64_t)PERF_SAMPLE_WEIGHT;
        const uint64_t type =
            any | PERF_SAMPLE_TIME | (are_alike ? PERF_SAMPLE_ID : PERF_SAMPLE_IDENTIFIER);
        recording->events[i] = (struct perf_event_attr){
            PERF_TYPE_SOFTWARE,
            sizeof(struct perf_event_attr),
            i,
            .sample_period = 9,
            .sample_type = are_alike && i ? recording->events[0].sample_type : type,
            .read_format = random_below(seed, 32) | PERF_FORMAT_ID,
            .branch_sample_type = random_below(seed, 2) * PERF_SAMPLE_BRANCH_HW_INDEX,
            .sample_regs_user = random_below(seed, 1 << 24),
        };
        AUTO_FREE byte_list body = {0};
        put(&body, &recording->events[i], sizeof recording->events[i]);
        put_if(&body, true, 1 + i);
        put_frame(&recording->bytes, PERF_TOOL_ATTRIBUTES, body.items, body.count);
    }
}

/* A sample may be written a round late. */
static void recording_init(struct recording *recording, uint64_t round)
{
    *recording = (struct recording){round << 32};
    put(&recording->bytes, "PERFILE2", PERF_MAGIC_SIZE);
    put_if(&recording->bytes, true, 16);
    put_events(recording);
    const uint64_t late = random_next(&recording->seed);
    ZSTD_CCtx *const zstd = ZSTD_createCCtx();
    for (uint64_t turn = 0; turn <= SAMPLES / ROUND_LENGTH; turn++) {
        AUTO_FREE byte_list plain = {0};
        for (uint64_t i = SAMPLES; i--;)
            if (i / ROUND_LENGTH + (late >> i & 1) == turn)
                put_sample(&plain, recording->events, i + 1);
        if (round % 2)
            put_compressed(recording, zstd, &plain);
        else
            put(&recording->bytes, plain.items, plain.count);
        put_frame(&recording->bytes, PERF_TOOL_END_OF_ROUND, NULL, 0);
    }
    ZSTD_freeCCtx(zstd);
}

static void recording_deinit(struct recording *recording)
{
    vector_deinit(&recording->bytes);
    perf_header_deinit(&recording->header);
}

static struct error *check_sample(void *context, const struct perf_frame *frame)
{
    struct recording *const recording = context;
    const uint64_t number = ++recording->visited;
    const uint64_t type = recording->events[number % EVENTS].sample_type;
    struct recorded_sample sample;
    assert_true(perf_fields_sample(&recording->header, frame, &sample));
    assert_int_equal(sample.time_ns, number);
    assert_int_equal(sample.event, number % EVENTS);
    assert_int_equal(sample.ip, type & PERF_SAMPLE_IP ? 0x1000 + number : 0);
    assert_int_equal(sample.tid, type & PERF_SAMPLE_TID ? 8 : -1);
    assert_int_equal(sample.period, type & PERF_SAMPLE_PERIOD ? 3 * number : 9);
    assert_int_equal(sample.chain.left, type & PERF_SAMPLE_CALLCHAIN ? number % 4 * 8 : 0);
    assert_int_equal(sample.stack.left, type & PERF_SAMPLE_STACK_USER ? 8 : 0);
    assert_int_equal(cursor_u64(&sample.stack), type & PERF_SAMPLE_STACK_USER ? number : 0);
    assert_int_equal(cursor_u64(&sample.registers), type & PERF_SAMPLE_REGS_USER ? number : 0);
    struct recorded_counter counter;
    if (type & PERF_SAMPLE_READ) {
        assert_true(recorded_sample_next_counter(&recording->header, &sample, &counter));
        assert_int_equal(counter.value, 5 * number);
        assert_int_equal(counter.id, 1 + number % EVENTS);
    }
    assert_false(recorded_sample_next_counter(&recording->header, &sample, &counter));
    return NULL;
}

TEST(samples_of_any_layout_come_back_whole_and_in_order)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        CLEANUP(recording_deinit) struct recording recording;
        recording_init(&recording, round);
        assert_no_error(
            perf_header_read(&recording.header, recording.bytes.items, recording.bytes.count));
        enum perf_stream_end end = PERF_STREAM_DAMAGED;
        assert_no_error(perf_stream_read(&recording.header, NULL, 0,
                                         &(struct perf_visitor){check_sample, &recording}, &end));
        assert_int_equal(end, PERF_STREAM_WHOLE);
        assert_int_equal(recording.visited, SAMPLES);
    }
}

/* The copy has no room after it, so that the sanitizer sees any read beyond. */
static int64_t count_samples(const uint8_t *bytes, size_t size)
{
    AUTO_FREE uint8_t *copy = memory_copy(bytes, size);
    AUTO_PROFILE struct profile *profile = NULL;
    struct error *const error =
        perf_import(&(struct perf_recording){cursor_over(copy, size)}, &profile);
    assert_true(!error || *error->message);
    error_destroy(error);
    int64_t count = 0;
    for (size_t column = 0; profile && column < profile->value_types.count; column += 2)
        count += profile_total(profile, column);
    return count;
}

TEST(a_cut_or_a_damaged_byte_never_adds_samples)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        CLEANUP(recording_deinit) struct recording recording;
        recording_init(&recording, round);
        uint8_t *const bytes = recording.bytes.items;
        const size_t size = recording.bytes.count, cut = random_below(&recording.seed, size);
        assert_int_equal(count_samples(bytes, size), SAMPLES);
        assert_in_range(count_samples(bytes, cut), count_samples(bytes, cut / 2), SAMPLES);
        bytes[cut] ^= (uint8_t)(1 + random_below(&recording.seed, UINT8_MAX));
        assert_in_range(count_samples(bytes, size), 0, SAMPLES);
    }
}

TEST(a_ring_is_never_smaller_than_a_page)
{
    const int fd = memfd_create("ring", 0);
    struct perf_ring ring;
    assert_null(perf_ring_map(fd, (size_t)getpagesize() / 4, &ring));
    assert_int_equal(ring.size, getpagesize());
    perf_ring_unmap(&ring);
    close(fd);
}

RUN_TESTS(cmocka_unit_test(samples_of_any_layout_come_back_whole_and_in_order),
          cmocka_unit_test(a_cut_or_a_damaged_byte_never_adds_samples),
          cmocka_unit_test(a_ring_is_never_smaller_than_a_page))
