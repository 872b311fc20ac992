#include "report/timeline/wording.h"

#include "base/clock.h"
#include "profile/keys.h"
#include "profile/own_code.h"
#include "profile/wait_keys.h"
#include "report/short_name.h"

#include <inttypes.h>

enum { FRAMES_IN_A_SENTENCE = 3, LONGEST_NAME = 100 };

struct formatted wording_moment(uint64_t time_ns)
{
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.3f s", (double)time_ns / NS_PER_SECOND);
    return result;
}

char *wording_wait(const char *kind, const char *name)
{
    return string_format("%s%s%s", *kind ? kind : "an unknown call", *name ? " " : "", name);
}

char *wording_thread(const struct tracks *tracks, uint32_t labels)
{
    const struct label_facts *const facts = &tracks->facts[labels];
    const struct thread_track *const thread = &tracks->threads.items[facts->thread];
    if (facts->thread)
        return string_format("%s (%" PRId64 ")", *thread->name ? thread->name : "thread",
                             thread->tid);
    if (!facts->pid)
        return string_copy("no known thread");
    return string_format("process %s (%" PRId64 ")",
                         profile_label_text(tracks->profile, labels, LABEL_PROCESS), facts->pid);
}

char *wording_activity(const struct tracks *tracks, uint32_t labels)
{
    const struct label_facts *const facts = &tracks->facts[labels];
    if (facts->state != TRACK_BLOCKED)
        return string_copy(facts->state == TRACK_RUNNING ? "running" : "waiting for a CPU");
    AUTO_FREE char *wait = wording_wait(facts->kind, facts->name);
    return *facts->kind ? string_format(facts->awaited ? "waiting for %s" : "blocked in %s", wait)
                        : string_copy("blocked");
}

char *wording_party(const struct tracks *tracks, const struct main_stack *stack)
{
    AUTO_FREE char *thread = wording_thread(tracks, stack->labels);
    AUTO_FREE char *activity = wording_activity(tracks, stack->labels);
    if (!tracks->facts[stack->labels].thread)
        return TAKE(thread);
    if (stack->thread_count > 1)
        return string_format("%" PRIu32 " threads, such as %s, %s", stack->thread_count, thread,
                             activity);
    return string_format("%s, %s%s", thread,
                         stack->labels_ns < 0.5 * stack->time_ns   ? "partly "
                         : stack->labels_ns < 0.9 * stack->time_ns ? "mostly "
                                                                   : "",
                         activity);
}

/* The wrappers of a standard library would fill the few places, unless there is nothing else. */
static uint32_t telling_caller(const struct function_tree *tree, uint32_t node)
{
    const struct function_node *const nodes = tree->nodes.items;
    uint32_t caller = nodes[node].parent;
    while (caller && !own_code_has(&tree->functions.items[nodes[caller].function]))
        caller = nodes[caller].parent;
    return caller ?: nodes[node].parent;
}

char *wording_stack(const struct function_tree *tree, uint32_t node, size_t most_frames)
{
    if (!node)
        return string_copy("other stacks");
    char *text = NULL;
    size_t size = 0;
    FILE *const stream = open_memstream(&text, &size);
    if (!stream)
        memory_exhausted();
    /* What starts a thread tells nothing. */
    for (size_t frames = 0; node; node = telling_caller(tree, node), frames++) {
        if (frames && main_stacks_is_start(tree, node))
            break;
        fputs(frames ? " < " : "", stream);
        if (frames == most_frames) {
            fputs("…", stream);
            break;
        }
        AUTO_FREE char *name =
            short_name(tree->functions.items[tree->nodes.items[node].function].name, LONGEST_NAME);
        fputs(name, stream);
    }
    fclose(stream);
    return text;
}

char *wording_stall(const struct tracks *tracks, const struct function_tree *tree,
                    const struct stall *stall)
{
    AUTO_FREE char *stack =
        wording_stack(tree, main_stacks_entry(tree, stall->node), FRAMES_IN_A_SENTENCE);
    AUTO_FREE char *thread = wording_thread(tracks, stall->event->labels);
    AUTO_FREE char *activity = wording_activity(tracks, stall->event->labels);
    AUTO_FREE char *when =
        string_format("%s from %s", wording_length((double)(stall->to_ns - stall->from_ns)).text,
                      wording_moment(stall->from_ns).text);
    const char *const end = text_ends_with(stack, "…") ? "" : ".";
    if (stall->busy > 1)
        return string_format("%s: %" PRIu32 " of %" PRIu32
                             " busy threads waited. %s was %s, in %s%s",
                             when, stall->waiting, stall->busy, thread, activity, stack, end);
    if (stall->busy)
        return string_format("%s: %s, which is usually busy, was %s, in %s%s", when, thread,
                             activity, stack, end);
    return string_format("%s: %s stayed in %s%s", when, thread, stack, end);
}

char *wording_deadlock(const struct tracks *tracks, const struct function_tree *tree,
                       const struct deadlock *deadlock)
{
    enum { MOST_LINKS = 10 };
    char *text = string_format(
        "For %s from %s:", wording_length((double)(deadlock->to_ns - deadlock->from_ns)).text,
        wording_moment(deadlock->from_ns).text);
    for (size_t i = 0; i < MIN(deadlock->waits.count, MOST_LINKS); i++) {
        const struct timed_event *const event = deadlock->waits.items[i];
        const struct label_facts *const facts = tracks_facts(tracks, event);
        const uint32_t entry = main_stacks_entry(tree, tree->node_of_stack[event->stack]);
        AUTO_FREE char *before = text;
        AUTO_FREE char *thread = wording_thread(tracks, event->labels);
        AUTO_FREE char *wait = wording_wait(facts->kind, facts->name);
        AUTO_FREE char *place = wording_stack(tree, tree->nodes.items[entry].parent ?: entry, 2);
        AUTO_FREE char *holder =
            wording_thread(tracks, deadlock->waits.items[(i + 1) % deadlock->waits.count]->labels);
        text = string_format("%s %s waits in %s for %s, %s %s.", before, thread, place, wait,
                             wait_kind_is_lock(facts->kind) ? "held by" : "and so for", holder);
    }
    if (deadlock->waits.count > MOST_LINKS) {
        AUTO_FREE char *before = text;
        text = string_format("%s The circle has %zu threads.", before, deadlock->waits.count);
    }
    if (deadlock->may_have_ended) {
        AUTO_FREE char *before = text;
        text = string_format("%s It may have ended by itself: only a single run can tell.", before);
    }
    return text;
}
