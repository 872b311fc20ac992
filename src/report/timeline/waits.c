/* `--format waits`. */
#include "profile/timeline/waits.h"
#include "profile/keys.h"
#include "profile/wait_keys.h"
#include "report/facts.h"
#include "report/report.h"
#include "report/timeline/wording.h"

#include <inttypes.h>

enum { MOST_FRAMES = 8, LONGEST_CHAIN = 8, MOST_STALL_LINES = 5, TEXT_COLUMN = 23 };

static void write_text(char *text, FILE *stream)
{
    text_write_escaped(stream, text, NULL);
    fputc('\n', stream);
    free(text);
}

static void write_share(double time_ns, double whole_ns, FILE *stream)
{
    fprintf(stream, "    %5.1f%% %10s  ", format_percent(time_ns, whole_ns),
            wording_length(time_ns).text);
}

static void write_below(char *text, FILE *stream)
{
    fprintf(stream, "%*s", TEXT_COLUMN, "");
    write_text(text, stream);
}

static void write_stack(const struct wait_groups *groups, const struct main_stack *stack,
                        double whole_ns, FILE *stream)
{
    write_share(stack->time_ns, whole_ns, stream);
    write_text(wording_stack(groups->tree, stack->node, MOST_FRAMES), stream);
}

/* The threads whose waits have been followed. */
struct chain {
    uint32_t threads[LONGEST_CHAIN];
    size_t length;
};

/* If a holder among `parties` waits too, goes on to the main holder of that. */
static void write_chain(const struct wait_groups *groups, const struct wait_parties *parties,
                        const struct main_stack *holder, struct chain chain, FILE *stream)
{
    const struct label_facts *const facts = &groups->tracks->facts[holder->labels];
    if (!facts->awaited || !wait_kind_has_owner(facts->kind) || !holder->node ||
        holder->labels_ns * holder->thread_count < 0.5 * holder->time_ns ||
        chain.length == LONGEST_CHAIN)
        return;
    for (size_t i = 0; i < chain.length; i++)
        if (chain.threads[i] == facts->thread)
            return;
    chain.threads[chain.length++] = facts->thread;
    CLEANUP(wait_parties_deinit) struct wait_parties next;
    wait_parties_init_onward(&next, groups, parties, holder->labels);
    const struct main_stack *const heaviest = next.holders.items;
    if (!next.holders.count || heaviest->time_ns < next.unknown_ns) {
        write_below(string_copy("-> the holder of that is unknown"), stream);
        return;
    }
    double whole_ns = next.unknown_ns;
    vector_for_each (stack, &next.holders)
        whole_ns += stack->time_ns;
    AUTO_FREE char *stack = wording_stack(groups->tree, heaviest->node, MOST_FRAMES);
    AUTO_FREE char *party = wording_party(groups->tracks, heaviest);
    write_below(string_format("-> %.1f%% %s", format_percent(heaviest->time_ns, whole_ns), stack),
                stream);
    write_below(string_format("   %s", party), stream);
    write_chain(groups, &next, heaviest, chain, stream);
}

static void write_holders(const struct wait_groups *groups, const struct wait_group *group,
                          const struct wait_parties *parties, FILE *stream)
{
    if (!parties->holders.count && !wait_kind_has_owner(group->kind)) {
        if (wait_kind_is_in_memory(group->kind))
            fprintf(stream, "  Holder unknown: this %s has no owner that can be read.\n",
                    group->kind);
        return;
    }
    if (!parties->holders.count) {
        fputs("  Holder unknown.\n", stream);
        return;
    }
    fputs("  Holders:\n", stream);
    vector_for_each (holder, &parties->holders) {
        if (!holder->node && holder->time_ns < group->time_ns / 1000)
            continue;
        write_stack(groups, holder, group->time_ns, stream);
        if (holder->node && groups->tracks->facts[holder->labels].pid)
            write_below(wording_party(groups->tracks, holder), stream);
        write_chain(groups, parties, holder, (struct chain){0}, stream);
    }
    if (parties->unknown_ns >= group->time_ns / 1000) {
        write_share(parties->unknown_ns, group->time_ns, stream);
        fputs(MARKER_HOLDER_UNKNOWN "\n", stream);
    }
}

static void write_group(const struct wait_groups *groups, const struct wait_group *group,
                        FILE *stream)
{
    CLEANUP(wait_parties_deinit) struct wait_parties parties;
    wait_parties_init(&parties, groups, group);
    AUTO_FREE char *title = wording_wait(group->kind, group->name);
    fputc('\n', stream);
    write_text(string_format("%s: %s (%.1f%%), %" PRIu32 " thread%s", title,
                             wording_length(group->time_ns).text,
                             format_percent(group->time_ns, groups->blocked_ns),
                             parties.thread_count, text_plural(parties.thread_count)),
               stream);
    fputs("  Waiters:\n", stream);
    vector_for_each (waiter, &parties.waiters) {
        write_stack(groups, waiter, group->time_ns, stream);
        AUTO_FREE char *thread = wording_thread(groups->tracks, waiter->labels);
        if (waiter->node)
            write_below(waiter->thread_count > 1 ? string_format("%" PRIu32 " threads, such as %s",
                                                                 waiter->thread_count, thread)
                                                 : TAKE(thread),
                        stream);
    }
    if (!profile_property(groups->tracks->profile, PROPERTY_HOLDERS))
        write_holders(groups, group, &parties, stream);
}

static void write_heading(const struct wait_groups *groups, FILE *stream)
{
    const struct profile *const profile = groups->tracks->profile;
    format_field(stream, "Profile", "%s", facts_subject(profile));
    format_field(stream, "Blocked", "%s", wording_length(groups->blocked_ns).text);
    facts_write_caveats(profile, stream);
    if (!profile->timeline.resolution_ns)
        format_field(stream, "Warning", "This profile has no timeline, and so no holders.");
    CLEANUP(deadlock_list_deinit) struct deadlock_list deadlocks = {0};
    deadlocks_find(groups->tracks, &deadlocks);
    vector_for_each (deadlock, &deadlocks) {
        AUTO_FREE char *text = wording_deadlock(groups->tracks, groups->tree, deadlock);
        format_field(stream, "Deadlock", "%s", text);
    }
    AUTO_FREE struct stall_list stalls = {0};
    stalls_find(groups->tracks, groups->tree, &stalls);
    for (size_t i = 0; i < MIN(stalls.count, MOST_STALL_LINES); i++) {
        AUTO_FREE char *text = wording_stall(groups->tracks, groups->tree, &stalls.items[i]);
        format_field(stream, "Stall", "%s", text);
    }
}

void report_waits(const struct profile *profile, size_t most_rows, FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    CLEANUP(wait_groups_deinit) struct wait_groups groups;
    wait_groups_init(&groups, &tracks, &tree);
    write_heading(&groups, stream);
    const size_t shown = most_rows ? MIN(most_rows, groups.list.count) : groups.list.count;
    for (size_t i = 0; i < shown && !ferror(stream); i++)
        write_group(&groups, &groups.list.items[i], stream);
    if (shown < groups.list.count)
        fprintf(stream, "\n(%zu more; --limit 0 shows all)\n", groups.list.count - shown);
    if (!groups.list.count)
        fputs(facts_have_waits(profile) ? "\nNo thread was blocked.\n"
                                        : "\nWaits were not recorded in this profile.\n",
              stream);
}
