/* The records of a perf ring. The input is a sample type, then records as a ring holds them. */
#include "base/cursor.h"
#include "events/perf/event.h"
#include "events/perf/record.h"
#include "fuzz.h"

enum { MMAP2_PATH_OFFSET = 72 };

#define OPTIONAL_FIELDS \
    (PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | \
     PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP)

static void require_inside(const struct perf_event_header *record, const void *part, size_t size)
{
    const uintptr_t offset = (uintptr_t)part - (uintptr_t)record;
    REQUIRE(!size || (offset <= record->size && size <= record->size - offset));
}

static void check_kernel_frames(const struct perf_event_header *record,
                                const struct perf_sample *sample)
{
    const unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    const size_t count = sample->kernel_frame_count;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        REQUIRE(count == 1 && sample->kernel_frames[0] == PERF_FRAME_GUEST);
    else
        require_inside(record, sample->kernel_frames, count * sizeof(uint64_t));
}

/* Tracking reads the processes and files that a record names. None of this machine's may be meant,
 * so ids go above the kernel's highest, and paths stop being absolute. */
static void point_at_nothing(struct perf_event_header *record)
{
    uint8_t *const bytes = (uint8_t *)record;
    const size_t ids = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT ? 4 : 2;
    for (size_t i = 0, top = sizeof *record + 3; i < ids && top < record->size; i++, top += 4)
        bytes[top] |= 0x40;
    if (record->type == PERF_RECORD_MMAP2 && record->size > MMAP2_PATH_OFFSET &&
        bytes[MMAP2_PATH_OFFSET] == '/')
        bytes[MMAP2_PATH_OFFSET] = '_';
}

static void read_record(struct perf_event_header *record, uint64_t sample_type,
                        struct process_tree *tree)
{
    perf_record_origin(record);
    struct perf_sample sample;
    if (record->type == PERF_RECORD_LOST) {
        perf_record_lost_count(record);
    } else if (record->type != PERF_RECORD_SAMPLE) {
        point_at_nothing(record);
        perf_record_track(record, tree);
    } else if (perf_record_parse_sample(record, sample_type, &sample)) {
        require_inside(record, sample.stack, sample.stack_size);
        check_kernel_frames(record, &sample);
    }
}

static void check_modules(const struct process *process)
{
    uint64_t end = 0;
    vector_for_each (module, &process->space.modules) {
        REQUIRE(end <= module->start && module->start <= module->end);
        end = module->end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor ring = cursor_over(data, size);
    const uint64_t sample_type = perf_record_attributes(PERF_TYPE_SOFTWARE, 0).sample_type |
                                 (cursor_u64(&ring) & OPTIONAL_FIELDS);
    struct process_tree tree = {0};
    for (struct perf_event_header header; ring.left >= sizeof header;) {
        memcpy(&header, ring.at, sizeof header);
        const uint8_t *const bytes = cursor_bytes(&ring, header.size);
        if (!bytes || header.size < sizeof header)
            break;
        AUTO_FREE struct perf_event_header *record = memory_copy(bytes, header.size);
        read_record(record, sample_type, &tree);
    }
    map_for_each (entry, &tree.processes)
        check_modules(entry->pointer);
    process_tree_deinit(&tree);
    return 0;
}
