/* The ring, with the target's own writer, under this thread's GS. */
#include "../support/trace_check.h"
#include "arch/arch.h"
#include "probe/ring/ring_drain.h"
#include "probe/runtime/ring_writer.h"
#include "unit.h"

#include <semaphore.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WORD = sizeof(uint64_t), NUMBERED = 1 };

struct shared_block {
    int fd;
    uint8_t *bytes;
};

static struct shared_block block_create(void)
{
    struct shared_block block = {memfd_create("block", 0)};
    assert_int_equal(ftruncate(block.fd, BLOCK_SIZE), 0);
    block.bytes = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, block.fd, 0);
    assert_true(block.bytes != MAP_FAILED && thread_set_own_block(block.bytes));
    return block;
}

static void block_destroy(struct shared_block *block)
{
    thread_set_own_block(NULL);
    munmap(block->bytes, BLOCK_SIZE);
    close(block->fd);
}

/* Every word after the label is the record's number. */
static void write_numbered(uint64_t number, uint64_t size)
{
    if (!ring_has_room(size, number)) {
        ring_drop();
        return;
    }
    RING_NEXT(uint64_t)[0] = ring_label(size, NUMBERED, number);
    for (uint64_t i = 1; i < size / WORD; i++)
        RING_NEXT(uint64_t)[i] = number;
    ring_commit(size);
}

struct numbers {
    uint64_t next, dropped, wrong;
};

static void see_record(void *context, void *owner, const struct ring_record *record)
{
    (void)owner;
    struct numbers *const numbers = context;
    for (size_t i = 1; i < ring_record_size(record) / WORD; i++)
        numbers->wrong += ((const uint64_t *)record)[i] != numbers->next;
    numbers->wrong += ring_record_detail(record) != numbers->next++;
}

static void see_drops(void *context, void *owner, uint64_t count)
{
    (void)owner;
    ((struct numbers *)context)->next += count;
    ((struct numbers *)context)->dropped += count;
}

static uint64_t random_size(uint64_t *seed)
{
    const uint64_t most = random_below(seed, 8) ? 64 : RING_LARGEST_RECORD / WORD - 1;
    return (2 + random_below(seed, most)) * WORD;
}

TEST(records_of_any_size_come_out_whole_and_drops_are_marked_in_place)
{
    CLEANUP(block_destroy) struct shared_block block = block_create();
    struct ring_reader reader;
    ring_reader_init(&reader, block.bytes + BLOCK_RING, RING_CAPACITY);
    struct numbers numbers = {0};
    uint64_t seed = 1, written = 0;
    for (int round = 0; round < 12; round++) {
        for (uint64_t left = random_below(&seed, 900); left--;)
            write_numbered(written++, random_size(&seed));
        AUTO_FREE struct record_list records = {0};
        ring_reader_look(&reader);
        ring_reader_take(&reader, SIZE_MAX, &records);
        reader.released_at_ns *= (uint64_t)round % 2; /* as if the thread were slow */
        ring_reader_release(&reader);
        record_list_for_each (record, &records)
            if (ring_record_kind(record) == RING_GAP)
                see_drops(&numbers, NULL,
                          ((const struct ring_gap *)record)->dropped - numbers.dropped);
            else
                see_record(&numbers, NULL, record);
        assert_int_equal(numbers.next + reader.dropped - numbers.dropped, written);
    }
    assert_true(numbers.dropped && reader.position > 4 * RING_CAPACITY);
    assert_false(numbers.wrong || reader.is_damaged);
}

TEST(a_ring_with_less_room_never_takes_more_memory_than_that)
{
    enum { ROOM = 1 << 20, SIZE = 4000, SLACK = 64 << 10 };
    CLEANUP(block_destroy) struct shared_block block = block_create();
    struct ring_reader reader;
    madvise(block.bytes, BLOCK_SIZE, MADV_NOHUGEPAGE); /* one would count as a whole */
    ring_reader_init(&reader, block.bytes + BLOCK_RING, ROOM);
    while (reader.position < 2 * (uint64_t)RING_CAPACITY) {
        for (const uint64_t dropped = RING->dropped; RING->dropped == dropped;)
            write_numbered(0, SIZE);
        struct stat status;
        assert_int_equal(fstat(block.fd, &status), 0);
        assert_in_range(status.st_blocks * S_BLKSIZE, ROOM / 2, ROOM + SLACK);
        AUTO_FREE struct record_list records = {0};
        ring_reader_look(&reader);
        ring_reader_take(&reader, SIZE_MAX, &records);
        ring_reader_release(&reader);
        assert_false(reader.is_damaged);
    }
}

static void see_end(void *context, void *owner)
{
    (void)context, (void)owner;
}

static void see_pause(void *context)
{
    (void)context;
}

TEST(a_drain_that_runs_beside_the_writer_accounts_for_every_record)
{
    for (int is_kept = 0; is_kept < 2; is_kept++) {
        CLEANUP(block_destroy) struct shared_block block = block_create();
        struct numbers numbers = {0};
        struct ring_drain *drain = NULL;
        assert_no_error(ring_drain_create(
            &(struct ring_consumer){&numbers, see_record, see_drops, see_end, see_pause}, &drain));
        struct drained_ring *const ring = ring_drain_open(drain, block.fd, 0, NULL);
        uint64_t seed = 2, written = 0;
        while (written < 4000)
            write_numbered(written++, random_size(&seed));
        ring_drain_close(drain, ring, is_kept, &(struct record_list){0});
        assert_true(ring_drain_finish(drain, UINT64_MAX));
        assert_false(numbers.wrong || ring_drain_saw_damage(drain));
        assert_int_equal(numbers.next, written);
        ring_drain_destroy(drain);
    }
}

struct stalled_consumer {
    sem_t has_stalled, may_go_on;
    uint64_t owned_records, ownerless_drops;
};

static void stall_at_first(void *context, void *owner, const struct ring_record *record)
{
    (void)record;
    struct stalled_consumer *const consumer = context;
    if (owner && !consumer->owned_records++) {
        sem_post(&consumer->has_stalled);
        sem_wait(&consumer->may_go_on);
    }
}

static void see_ownerless_drops(void *context, void *owner, uint64_t count)
{
    ((struct stalled_consumer *)context)->ownerless_drops += owner ? 0 : count;
}

static unsigned weigh_as_one(const struct ring_record *record)
{
    (void)record;
    return 1;
}

TEST(a_ring_that_is_partly_handed_over_is_kept_when_others_are_not)
{
    enum { SIZE = RING_LARGEST_RECORD / 2, RECORDS = RING_CAPACITY / SIZE - 2, OTHERS = 10 };
    struct stalled_consumer consumer = {0};
    sem_init(&consumer.has_stalled, 0, 0);
    sem_init(&consumer.may_go_on, 0, 0);
    struct ring_drain *drain = NULL;
    assert_no_error(
        ring_drain_create(&(struct ring_consumer){&consumer, stall_at_first, see_ownerless_drops,
                                                  see_end, see_pause, weigh_as_one},
                          &drain));
    CLEANUP(block_destroy) struct shared_block block = block_create();
    struct drained_ring *const first = ring_drain_open(drain, block.fd, 0, memory_zeroed(1, 1));
    for (uint64_t i = 0; i < RECORDS; i++)
        write_numbered(i, SIZE);
    sem_wait(&consumer.has_stalled);
    for (int i = 0; i < OTHERS; i++) /* each finds the same records */
        ring_drain_close(drain, ring_drain_open(drain, block.fd, 0, NULL), false,
                         &(struct record_list){0});
    ring_drain_close(drain, first, false, &(struct record_list){0});
    sem_post(&consumer.may_go_on);
    ring_drain_destroy(drain);
    assert_int_equal(consumer.owned_records, RECORDS);
    assert_true(consumer.ownerless_drops > 0);
}

TEST(a_head_that_cannot_be_is_damage)
{
    CLEANUP(block_destroy) struct shared_block block = block_create();
    const uint64_t heads[] = {3, RING_CAPACITY + WORD, UINT64_MAX - 7, 2 * WORD};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        struct ring_reader reader;
        struct record_list records = {0};
        ring_reader_init(&reader, block.bytes + BLOCK_RING, RING_CAPACITY);
        RING->head = heads[i];
        ring_reader_look(&reader);
        ring_reader_take(&reader, SIZE_MAX, &records);
        assert_true(reader.is_damaged && !records.count);
    }
}

TEST(whatever_the_records_say_every_start_gets_one_end)
{
    struct trace_tally tally = {0};
    for (uint64_t seed = 0; seed < 200000;) {
        struct trace_end records[50];
        for (size_t i = 0; i < COUNT_OF(records); i++) {
            const uint64_t detail =
                trace_detail(block_record_offset((uint32_t)random_below(&seed, 5)),
                             (uint32_t)random_below(&seed, 5) * FRAME_SIZE);
            const uint64_t label = ring_label(sizeof *records, random_below(&seed, 9), detail);
            records[i] = (struct trace_end){
                {random_below(&seed, 200) ? label : random_next(&seed), random_next(&seed)},
                .elapsed = (int64_t)random_next(&seed)};
        }
        assert_true(trace_check(records, sizeof records, &tally));
    }
    assert_true(tally.starts > 1000);
}

RUN_TESTS(cmocka_unit_test(records_of_any_size_come_out_whole_and_drops_are_marked_in_place),
          cmocka_unit_test(a_ring_with_less_room_never_takes_more_memory_than_that),
          cmocka_unit_test(a_drain_that_runs_beside_the_writer_accounts_for_every_record),
          cmocka_unit_test(a_ring_that_is_partly_handed_over_is_kept_when_others_are_not),
          cmocka_unit_test(a_head_that_cannot_be_is_damage),
          cmocka_unit_test(whatever_the_records_say_every_start_gets_one_end))
