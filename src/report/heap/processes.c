#include "report/heap/processes.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/keys.h"
#include "report/facts.h"
#include "report/heap/heap.h"
#include "report/heap/wording.h"
#include "report/timeline/wording.h"

#include <inttypes.h>

static uint64_t key_of(int64_t pid, const char *name)
{
    return hash_combine(hash_word((uint64_t)pid), hash_bytes(name, strlen(name))) >> 1;
}

/* The programs that one process ran in turn differ in name. If none fits, the last is taken. */
struct heap_sum *heap_process_sums(const struct heap_sites *sites)
{
    const struct profile *const profile = sites->profile;
    struct heap_sum *const sums = memory_zeroed(profile->heap.processes.count + 1, sizeof *sums);
    CLEANUP(map_deinit) struct map positions = {0};
    for (size_t i = 0; i < profile->heap.processes.count; i++) {
        const struct heap_process *const process = &profile->heap.processes.items[i];
        map_insert(&positions, key_of(process->pid, process->name))->value = i;
        map_insert(&positions, key_of(process->pid, ""))->value = i;
    }
    for (uint32_t labels = 0; labels < profile->label_sets.count; labels++) {
        const int64_t pid = profile_label_number(profile, labels, LABEL_PID);
        const struct map_entry *const entry =
            map_find(&positions, key_of(pid, profile_label_text(profile, labels, LABEL_PROCESS)))
                ?: map_find(&positions, key_of(pid, ""));
        if (entry)
            heap_sum_add(&sums[entry->value], &sites->of_labels[labels]);
    }
    return sums;
}

struct row {
    const struct heap_process *process;
    const struct heap_sum *sum;
};

static int compare_by_start(const void *left, const void *right)
{
    const struct row *const a = left, *const b = right;
    return COMPARE(a->process->start_ns, b->process->start_ns) ?: COMPARE(a->process, b->process);
}

static int compare_by_size(const void *left, const void *right)
{
    const struct row *const a = left, *const b = right;
    return COMPARE(b->process->peak_bytes, a->process->peak_bytes)
               ?: COMPARE(b->sum->values[HEAP_INUSE_SPACE], a->sum->values[HEAP_INUSE_SPACE])
               ?: compare_by_start(a, b);
}

static struct formatted if_known(bool is_known, double bytes)
{
    return is_known ? heap_wording_bytes(bytes) : (struct formatted){"-"};
}

static void write_row(struct row row, bool with_commands, FILE *stream)
{
    const struct heap_process *const process = row.process;
    const bool is_watched = *process->allocator;
    const uint64_t resident = process->last_resident.total;
    fprintf(stream, "%9" PRId64 " %9s %9s %9s %9s  ", process->pid,
            if_known(is_watched, (double)row.sum->values[HEAP_INUSE_SPACE]).text,
            if_known(process->peak_bytes, (double)process->peak_bytes).text,
            if_known(is_watched, (double)row.sum->values[HEAP_ALLOC_SPACE]).text,
            if_known(resident, (double)resident).text);
    AUTO_FREE char *ending = text_escaped(*process->ending ? process->ending : "running", NULL);
    AUTO_FREE char *allocator = text_escaped(is_watched ? process->allocator : "-", NULL);
    if (with_commands)
        fprintf(stream, "%8" PRId64 " %10s %10s  %-9s ", process->parent_pid,
                wording_moment(process->start_ns).text, wording_moment(process->end_ns).text,
                allocator);
    fprintf(stream, "%-9s ", ending);
    text_write_escaped(stream,
                       with_commands && *process->command ? process->command : process->name, NULL);
    fputc('\n', stream);
}

void heap_write_processes(const struct heap_sites *sites, size_t most_rows, bool with_commands,
                          FILE *stream)
{
    const struct heap_history *const history = &sites->profile->heap;
    AUTO_FREE struct heap_sum *sums = heap_process_sums(sites);
    AUTO_VECTOR(struct row) rows = {0};
    for (size_t i = 0; i < history->processes.count; i++)
        vector_push(&rows, {&history->processes.items[i], &sums[i]});
    vector_sort(&rows, compare_by_size);
    rows.count = MIN(rows.count, most_rows ?: SIZE_MAX);
    vector_sort(&rows, compare_by_start);
    fprintf(stream, "%9s %9s %9s %9s %9s  ", "PID", "HELD", "PEAK", "IN ALL", "RESIDENT");
    if (with_commands)
        fprintf(stream, "%8s %10s %10s  %-9s ", "PARENT", "START", "END", "ALLOCATOR");
    fprintf(stream, "%-9s %s\n", "STATUS", with_commands ? "COMMAND" : "NAME");
    vector_for_each (row, &rows)
        write_row(*row, with_commands, stream);
    if (rows.count < history->processes.count)
        fprintf(stream, "%51s(%zu smaller; '--format processes' shows all)\n", "",
                history->processes.count - rows.count);
}

void report_heap_processes(const struct profile *profile, FILE *stream)
{
    AUTO_HEAP_SITES sites;
    heap_sites_init(&sites, profile);
    format_field(stream, "Profile", "%s", facts_subject(profile));
    format_field(stream, "Processes", "%zu", profile->heap.processes.count);
    facts_write_caveats(profile, stream);
    fputc('\n', stream);
    heap_write_processes(&sites, 0, true, stream);
}
