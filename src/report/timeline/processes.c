/* `--format processes`. */
#include "base/text.h"
#include "report/facts.h"
#include "report/report.h"
#include "report/timeline/process_list.h"
#include "report/timeline/wording.h"

#include <inttypes.h>

enum { DEEPEST_INDENT = 32 };

static void write_row(const struct tracks *tracks, const struct process_row *row, FILE *stream)
{
    const struct timed_process *const process = row->process;
    fprintf(stream, "%8" PRId64 " %8" PRId64 " %10s %10s  %-10s %9s %9s  %*s", process->pid,
            process->parent,
            process->start_ns < 0 ? "before" : wording_moment((uint64_t)process->start_ns).text,
            process->end_ns == TIMELINE_NEVER ? "-" : wording_moment(process->end_ns).text,
            process_status(process).text, wording_length(row->cpu_ns).text,
            facts_have_waits(tracks->profile) ? wording_length(row->waiting_ns).text : "-",
            2 * (int)MIN(row->depth, DEEPEST_INDENT), "");
    text_write_escaped(stream, process_caption(process), NULL);
    const struct timed_process *const parent =
        tracks_process(tracks, process->parent, (uint64_t)MAX(process->start_ns, 0));
    if (*process->title && *process->command && (!parent || parent->command != process->command)) {
        fputs("  (was: ", stream);
        text_write_escaped(stream, process->command, NULL);
        fputc(')', stream);
    }
    fputc('\n', stream);
}

void report_processes(const struct profile *profile, FILE *stream)
{
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    AUTO_FREE struct process_list list;
    process_list_init(&list, &tracks);
    format_field(stream, "Profile", "%s", facts_subject(profile));
    format_field(stream, "Processes", "%zu", list.count);
    facts_write_caveats(profile, stream);
    fprintf(stream, "\n%8s %8s %10s %10s  %-10s %9s %9s  COMMAND\n", "PID", "PARENT", "START",
            "END", "STATUS", "CPU", "WAITING");
    vector_for_each (row, &list)
        write_row(&tracks, row, stream);
}
