#include "report/timeline/findings.h"

#include "profile/keys.h"
#include "profile/timeline/waits.h"
#include "profile/wait_keys.h"
#include "report/timeline/process_list.h"
#include "report/timeline/wording.h"

#include <inttypes.h>

enum {
    MOST_OF_A_KIND = 2,
    MOST_PROCESSES = 5,
    FEWEST_PROGRAMS_OF_A_BUILD = 3,
    SHOWN_FRAMES = 4,
    /* A lock is heavy if it is waited for during this part of the run, and of the running time. */
    HEAVY_PART = 10,
    FEWEST_HEAVY_SAMPLES = 20,
};

const char *finding_label(enum finding_kind kind)
{
    static const char *const labels[] = {"Deadlock", "Contention", "Stall"};
    return labels[kind];
}

static void add_deadlocks(struct findings *findings, const struct tracks *tracks,
                          const struct function_tree *tree)
{
    CLEANUP(deadlock_list_deinit) struct deadlock_list deadlocks = {0};
    deadlocks_find(tracks, &deadlocks);
    for (size_t i = 0; i < MIN(deadlocks.count, MOST_OF_A_KIND); i++) {
        const struct label_facts *const facts =
            tracks_facts(tracks, deadlocks.items[i].waits.items[0]);
        vector_push(&findings->list,
                    {FINDING_DEADLOCK, wording_deadlock(tracks, tree, &deadlocks.items[i]),
                     wording_wait(facts->kind, facts->name)});
    }
}

static char *describe_holder(const struct wait_groups *groups, const struct wait_group *group,
                             const struct wait_parties *parties)
{
    const struct main_stack *const holder = parties->holders.items;
    if (!parties->holders.count || !holder->node || holder->time_ns < parties->unknown_ns)
        return string_copy("Its holder is unknown.");
    if (!groups->tracks->facts[holder->labels].pid)
        return string_copy("Readers held it, whom it does not record.");
    AUTO_FREE char *stack = wording_stack(groups->tree, holder->node, SHOWN_FRAMES);
    AUTO_FREE char *party = wording_party(groups->tracks, holder);
    return string_format("For %.0f%% of that it was held in %s, by %s.",
                         format_percent(holder->time_ns, group->time_ns), stack, party);
}

static void add_contention(struct findings *findings, const struct tracks *tracks,
                           const struct function_tree *tree)
{
    const struct profile *const profile = tracks->profile;
    CLEANUP(wait_groups_deinit) struct wait_groups groups;
    wait_groups_init(&groups, tracks, tree);
    const double least_ns = MAX(MAX((double)profile->duration_ns, groups.running_ns) / HEAVY_PART,
                                FEWEST_HEAVY_SAMPLES * (double)profile->period);
    size_t count = 0;
    vector_for_each (group, &groups.list) {
        if (!wait_kind_is_lock(group->kind) || group->time_ns < least_ns ||
            count++ >= MOST_OF_A_KIND)
            continue;
        CLEANUP(wait_parties_deinit) struct wait_parties parties;
        wait_parties_init(&parties, &groups, group);
        char *const title = wording_wait(group->kind, group->name);
        AUTO_FREE char *holder = describe_holder(&groups, group, &parties);
        vector_push(&findings->list,
                    {FINDING_CONTENTION,
                     string_format("%" PRIu32 " thread%s waited %s for %s. %s",
                                   parties.thread_count, text_plural(parties.thread_count),
                                   wording_length(group->time_ns).text, title, holder),
                     title});
    }
}

/* Its programs each run once, and a long step in one of them is no news. */
static bool is_like_a_build(const struct timeline *timeline)
{
    CLEANUP(map_deinit) struct map programs = {0};
    vector_for_each (process, &timeline->processes) {
        if (process->start_ns < 0 || process->end_ns == TIMELINE_NEVER)
            return false;
        map_insert(&programs, (uintptr_t)process->name);
    }
    return programs.count >= FEWEST_PROGRAMS_OF_A_BUILD;
}

/* A service waits for its work, even if a script has started it. */
static bool hardly_waits(const struct tracks *tracks, const struct timed_event *of_thread)
{
    double blocked_ns = 0, total_ns = 0;
    vector_for_each (event,
                     &tracks->threads.items[tracks_facts(tracks, of_thread)->thread].events) {
        blocked_ns +=
            tracks_facts(tracks, *event)->state == TRACK_BLOCKED ? (*event)->amount_ns : 0;
        total_ns += (*event)->amount_ns;
    }
    return blocked_ns < total_ns / HEAVY_PART;
}

void findings_init(struct findings *findings, const struct tracks *tracks,
                   const struct function_tree *tree)
{
    *findings = (struct findings){0};
    if (profile_property(tracks->profile, PROPERTY_HOLDERS))
        return;
    add_deadlocks(findings, tracks, tree);
    /* The waits of a deadlock are contention and a stall too, which would only repeat it. */
    const bool is_deadlocked = findings->list.count;
    if (!is_deadlocked)
        add_contention(findings, tracks, tree);
    stalls_find(tracks, tree, &findings->stalls);
    const bool is_build = is_like_a_build(&tracks->profile->timeline);
    for (size_t i = 0, shown = 0;
         !is_deadlocked && i < findings->stalls.count && shown < MOST_OF_A_KIND; i++) {
        const struct stall *const stall = &findings->stalls.items[i];
        if (is_build && hardly_waits(tracks, stall->event))
            continue;
        vector_push(&findings->list, {FINDING_STALL, wording_stall(tracks, tree, stall), NULL, i});
        shown++;
    }
}

void findings_deinit(struct findings *findings)
{
    vector_for_each (finding, &findings->list) {
        free(finding->text);
        free(finding->wait);
    }
    vector_deinit(&findings->list);
    vector_deinit(&findings->stalls);
}

static int compare_cpu(const void *left, const void *right)
{
    const struct process_row *const a = left, *const b = right;
    return COMPARE(b->cpu_ns, a->cpu_ns) ?: COMPARE(a->process, b->process);
}

static void write_processes(const struct tracks *tracks, FILE *stream)
{
    AUTO_FREE struct process_list list;
    process_list_init(&list, tracks);
    if (list.count < 2)
        return;
    double total_ns = 0;
    vector_for_each (row, &list)
        total_ns += row->cpu_ns;
    vector_sort(&list, compare_cpu);
    fprintf(stream, "Processes, %zu, by CPU time:\n", list.count);
    for (size_t i = 0; i < MIN(list.count, MOST_PROCESSES); i++) {
        const struct process_row *const row = &list.items[i];
        AUTO_FREE char *caption = process_short_caption(row->process);
        fprintf(stream, "  %5.1f%% %8s  ", format_percent(row->cpu_ns, total_ns),
                wording_length(row->cpu_ns).text);
        text_write_escaped(stream, caption, NULL);
        fprintf(stream, "  [%" PRId64 "]\n", row->process->pid);
    }
}

void findings_write(const struct profile *profile, const struct function_tree *tree, FILE *stream)
{
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, &tracks, tree);
    vector_for_each (finding, &findings.list) {
        fprintf(stream, "%s: ", finding_label(finding->kind));
        text_write_escaped(stream, finding->text, NULL);
        fputc('\n', stream);
    }
    write_processes(&tracks, stream);
}
