#include "events/perf/record.h"

#include "base/cursor.h"
#include "events/perf/event.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>

/* pid, tid and time: after the address in a sample, and at the end of any other record. */
enum { ORIGIN_SIZE = 16 };

struct perf_event_attr perf_record_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .config = config,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

void perf_record_ask_for_tracking(struct perf_event_attr *attributes)
{
    attributes->mmap = 1;
    attributes->mmap2 = 1;
    attributes->comm = 1;
    attributes->comm_exec = 1;
    attributes->task = 1;
}

static struct cursor body_of(const struct perf_event_header *record)
{
    struct cursor cursor = cursor_over(record, record->size);
    cursor_bytes(&cursor, sizeof *record);
    return cursor;
}

static pid_t take_id(struct cursor *cursor)
{
    return (pid_t)cursor_u32(cursor);
}

static struct perf_origin take_origin(struct cursor *cursor)
{
    struct perf_origin origin;
    origin.pid = take_id(cursor);
    origin.tid = take_id(cursor);
    origin.time_ns = cursor_u64(cursor);
    return origin;
}

struct perf_origin perf_record_origin(const struct perf_event_header *record)
{
    struct cursor cursor = body_of(record);
    cursor_bytes(&cursor,
                 record->type == PERF_RECORD_SAMPLE ? sizeof(uint64_t) : cursor.left - ORIGIN_SIZE);
    return take_origin(&cursor);
}

static void take_kernel_frames(struct cursor *cursor, struct perf_sample *out)
{
    const uint64_t count = cursor_u64(cursor);
    const uint64_t *const chain =
        (const uint64_t *)cursor_bytes(cursor, MIN(count, UINT16_MAX) * sizeof *chain);
    if (!chain || !count || chain[0] != (uint64_t)PERF_CONTEXT_KERNEL)
        return;
    out->kernel_frames = chain + 1;
    while (out->kernel_frame_count + 1 < count &&
           out->kernel_frames[out->kernel_frame_count] < (uint64_t)PERF_CONTEXT_MAX)
        out->kernel_frame_count++;
}

static void take_registers(struct cursor *cursor, struct perf_sample *out)
{
    const uint64_t abi = cursor_u64(cursor);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    const uint8_t *const words = cursor_bytes(cursor, PERF_REGISTER_COUNT * sizeof(uint64_t));
    if (words && abi == PERF_SAMPLE_REGS_ABI_64)
        registers_from_perf((const uint64_t *)words, &out->registers);
    out->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
}

static void take_stack(struct cursor *cursor, struct perf_sample *out)
{
    const uint64_t reserved = cursor_u64(cursor);
    if (!reserved)
        return;
    out->stack = cursor_bytes(cursor, reserved);
    const uint64_t copied = cursor_u64(cursor);
    out->stack_size = MIN(copied, reserved);
}

/* A guest's addresses mean nothing in the host. The registers and the stack are the host's. */
static void hide_guest_addresses(struct perf_sample *sample)
{
    static const uint64_t guest = PERF_FRAME_GUEST;
    sample->in_kernel = true;
    sample->ip = guest;
    sample->address = 0;
    sample->kernel_frames = &guest;
    sample->kernel_frame_count = 1;
}

bool perf_record_parse_sample(const struct perf_event_header *record, uint64_t sample_type,
                              struct perf_sample *out)
{
    struct cursor cursor = body_of(record);
    *out = (struct perf_sample){.ip = cursor_u64(&cursor)};
    out->origin = take_origin(&cursor);
    const unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    out->in_kernel = mode == PERF_RECORD_MISC_KERNEL;
    if (sample_type & PERF_SAMPLE_ADDR)
        out->address = cursor_u64(&cursor);
    if (sample_type & PERF_SAMPLE_PERIOD)
        out->period = cursor_u64(&cursor);
    if (sample_type & PERF_SAMPLE_CALLCHAIN)
        take_kernel_frames(&cursor, out);
    if (sample_type & PERF_SAMPLE_REGS_USER)
        take_registers(&cursor, out);
    if (sample_type & PERF_SAMPLE_STACK_USER)
        take_stack(&cursor, out);
    if (sample_type & PERF_SAMPLE_CGROUP)
        out->cgroup = cursor_u64(&cursor);
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        hide_guest_addresses(out);
    return record->type == PERF_RECORD_SAMPLE && !cursor.failed;
}

uint64_t perf_record_lost_count(const struct perf_event_header *record)
{
    struct cursor cursor = body_of(record);
    cursor_u64(&cursor); /* the event's id */
    return cursor_u64(&cursor);
}

static void track_task(uint32_t type, struct cursor *cursor, struct process_tree *tree)
{
    const pid_t pid = take_id(cursor);
    take_id(cursor); /* the parent process */
    const pid_t tid = take_id(cursor);
    const pid_t creator = take_id(cursor);
    if (cursor->failed || !process_tree_takes(tree, pid) || tid <= 0)
        return;
    if (type == PERF_RECORD_FORK)
        process_tree_add_thread(tree, pid, tid, process_tree_thread(tree, creator));
    else if (process_tree_thread(tree, tid))
        process_tree_remove_thread(tree, process_tree_thread(tree, tid));
}

static void track_name(bool is_exec, struct cursor *cursor, struct process_tree *tree)
{
    const pid_t pid = take_id(cursor);
    const pid_t tid = take_id(cursor);
    const char *const name = cursor_string(cursor);
    if (cursor->failed || !process_tree_takes(tree, pid) || tid <= 0)
        return;
    struct thread *const thread = process_tree_add_thread(tree, pid, tid, NULL);
    if (is_exec)
        process_tree_exec(tree, thread->process, name);
    else
        process_tree_rename(thread, name);
}

char *perf_record_parse_mapping(const struct perf_event_header *record, struct proc_mapping *out)
{
    struct cursor cursor = body_of(record);
    cursor_u64(&cursor); /* the process and thread */
    *out = (struct proc_mapping){.start = cursor_u64(&cursor)};
    out->end = out->start + cursor_u64(&cursor);
    out->file_offset = cursor_u64(&cursor);
    const uint32_t major = cursor_u32(&cursor);
    out->device = makedev(major, cursor_u32(&cursor));
    out->inode = cursor_u64(&cursor);
    out->generation = (uint32_t)cursor_u64(&cursor);
    const uint32_t protection = cursor_u32(&cursor);
    out->is_readable = protection & PROT_READ;
    out->is_writable = protection & PROT_WRITE;
    out->is_executable = protection & PROT_EXEC;
    out->is_shared = cursor_u32(&cursor) & MAP_SHARED;
    const char *const name = cursor_string(&cursor);
    if (cursor.failed)
        return NULL;
    char *const path = string_copy(strcmp(name, "//anon") == 0 ? "" : name);
    out->is_deleted = proc_strip_deleted(path);
    out->path = path;
    return path;
}

static void track_mapping(const struct perf_event_header *record, struct process_tree *tree)
{
    const struct perf_origin origin = perf_record_origin(record);
    struct proc_mapping mapping;
    AUTO_FREE char *path = perf_record_parse_mapping(record, &mapping);
    if (!path || !process_tree_takes(tree, origin.pid) || origin.tid <= 0 || !mapping.is_executable)
        return;
    struct process *const process =
        process_tree_add_thread(tree, origin.pid, origin.tid, NULL)->process;
    address_space_map(&process->space, &tree->files, origin.tid, &mapping);
}

void perf_record_track(const struct perf_event_header *record, struct process_tree *tree)
{
    struct cursor cursor = body_of(record);
    if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        track_task(record->type, &cursor, tree);
    else if (record->type == PERF_RECORD_COMM)
        track_name(record->misc & PERF_RECORD_MISC_COMM_EXEC, &cursor, tree);
    else if (record->type == PERF_RECORD_MMAP2)
        track_mapping(record, tree);
}
