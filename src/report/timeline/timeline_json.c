#include "report/timeline/timeline_json.h"

#include "profile/timeline/waits.h"
#include "report/timeline/process_list.h"
#include "report/timeline/wording.h"

enum { MOST_WAITS = 1000, MOST_FRAMES = 64 };

static int64_t whole_ns(double time_ns)
{
    return (int64_t)MIN(time_ns + 0.5, (double)TIMELINE_LATEST_NS);
}

static void write_stack(struct json *json, const struct function_tree *tree, uint32_t node)
{
    json_open(json, "stack", '[');
    for (size_t depth = 0; node && depth < MOST_FRAMES;
         node = tree->nodes.items[node].parent, depth++)
        json_text(json, NULL, tree->functions.items[tree->nodes.items[node].function].name);
    json_close(json, ']');
}

static void write_thread(struct json *json, const struct tracks *tracks, uint32_t labels)
{
    const struct label_facts *const facts = &tracks->facts[labels];
    json_integer(json, "pid", facts->pid);
    json_integer(json, "tid", tracks->threads.items[facts->thread].tid);
    json_text(json, "thread", tracks->threads.items[facts->thread].name);
}

static void write_parties(struct json *json, const char *key, const struct wait_groups *groups,
                          const struct main_stacks *stacks)
{
    json_open(json, key, '[');
    vector_for_each (stack, stacks) {
        json_open(json, NULL, '{');
        json_integer(json, "time_ns", whole_ns(stack->time_ns));
        json_integer(json, "threads", stack->thread_count);
        write_thread(json, groups->tracks, stack->labels);
        write_stack(json, groups->tree, stack->node);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_waits(struct json *json, const struct tracks *tracks,
                        const struct function_tree *tree)
{
    CLEANUP(wait_groups_deinit) struct wait_groups groups;
    wait_groups_init(&groups, tracks, tree);
    json_open(json, "waits", '[');
    for (size_t i = 0; i < MIN(groups.list.count, MOST_WAITS); i++) {
        const struct wait_group *const group = &groups.list.items[i];
        CLEANUP(wait_parties_deinit) struct wait_parties parties;
        wait_parties_init(&parties, &groups, group);
        json_open(json, NULL, '{');
        json_text(json, "kind", group->kind);
        json_text(json, "name", group->name);
        json_integer(json, "time_ns", whole_ns(group->time_ns));
        json_integer(json, "unknown_ns", whole_ns(parties.unknown_ns));
        write_parties(json, "waiters", &groups, &parties.waiters);
        write_parties(json, "holders", &groups, &parties.holders);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_range(struct json *json, uint64_t from_ns, uint64_t to_ns, char *text)
{
    json_integer(json, "from_ns", (int64_t)from_ns);
    json_integer(json, "to_ns", (int64_t)to_ns);
    json_text(json, "text", text);
    free(text);
}

static void write_stalls(struct json *json, const struct tracks *tracks,
                         const struct function_tree *tree)
{
    AUTO_FREE struct stall_list stalls = {0};
    stalls_find(tracks, tree, &stalls);
    json_open(json, "stalls", '[');
    vector_for_each (stall, &stalls) {
        json_open(json, NULL, '{');
        write_range(json, stall->from_ns, stall->to_ns, wording_stall(tracks, tree, stall));
        write_thread(json, tracks, stall->event->labels);
        write_stack(json, tree, stall->node);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_deadlocks(struct json *json, const struct tracks *tracks,
                            const struct function_tree *tree)
{
    CLEANUP(deadlock_list_deinit) struct deadlock_list deadlocks = {0};
    deadlocks_find(tracks, &deadlocks);
    json_open(json, "deadlocks", '[');
    vector_for_each (deadlock, &deadlocks) {
        json_open(json, NULL, '{');
        write_range(json, deadlock->from_ns, deadlock->to_ns,
                    wording_deadlock(tracks, tree, deadlock));
        json_open(json, "cycle", '[');
        vector_for_each (wait, &deadlock->waits) {
            json_open(json, NULL, '{');
            write_thread(json, tracks, (*wait)->labels);
            json_text(json, "kind", tracks_facts(tracks, *wait)->kind);
            json_text(json, "name", tracks_facts(tracks, *wait)->name);
            json_close(json, '}');
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_processes(struct json *json, const struct tracks *tracks)
{
    AUTO_FREE struct process_list list;
    process_list_init(&list, tracks);
    json_open(json, "processes", '[');
    vector_for_each (row, &list) {
        const struct timed_process *const process = row->process;
        json_open(json, NULL, '{');
        json_integer(json, "pid", process->pid);
        json_integer(json, "parent", process->parent);
        json_text(json, "name", process->name);
        json_text(json, "command", process->command);
        json_text(json, "title", process->title);
        json_integer(json, "start_ns", process->start_ns);
        if (process->end_ns != TIMELINE_NEVER)
            json_integer(json, "end_ns", (int64_t)process->end_ns);
        json_text(json, "status", process_status(process).text);
        json_integer(json, "cpu_ns", whole_ns(row->cpu_ns));
        json_integer(json, "waiting_ns", whole_ns(row->waiting_ns));
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_timeline(struct json *json, const struct profile *profile,
                   const struct function_tree *tree)
{
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    write_waits(json, &tracks, tree);
    if (!profile->timeline.resolution_ns)
        return;
    json_open(json, "timeline", '{');
    json_integer(json, "precision_ns", (int64_t)tracks_precision_ns(&tracks));
    write_stalls(json, &tracks, tree);
    write_deadlocks(json, &tracks, tree);
    write_processes(json, &tracks);
    json_close(json, '}');
}
