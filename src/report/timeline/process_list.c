#include "report/timeline/process_list.h"

#include "base/text.h"

#include <fnmatch.h>
#include <signal.h>
#include <sys/wait.h>

enum { SHORT_CAPTION = 72 };

struct kin {
    size_t first_child, next_sibling, parent; /* each is one more than an index, or 0 */
    double cpu_ns, waiting_ns;
};

/* `kin[0]` is the parent of those that have none. */
static void link_kin(const struct tracks *tracks, struct kin *kin)
{
    const struct timeline *const timeline = &tracks->profile->timeline;
    for (size_t id = timeline->processes.count; id > 0; id--) {
        const struct timed_process *const process = &timeline->processes.items[id - 1];
        const struct timed_process *const parent =
            tracks_process(tracks, process->parent, (uint64_t)MAX(process->start_ns, 0));
        kin[id].parent =
            parent && parent < process ? (size_t)(parent - timeline->processes.items) + 1 : 0;
        kin[id].next_sibling = kin[kin[id].parent].first_child;
        kin[kin[id].parent].first_child = id;
    }
    vector_for_each (event, &timeline->events) {
        const struct label_facts *const facts = tracks_facts(tracks, event);
        const struct timed_process *const process =
            tracks_process(tracks, facts->pid, event_middle_ns(event));
        if (!process || !tracks_shows(tracks, event))
            continue;
        struct kin *const own = &kin[process - timeline->processes.items + 1];
        *(facts->state == TRACK_RUNNING ? &own->cpu_ns : &own->waiting_ns) += event->amount_ns;
    }
}

void process_list_init(struct process_list *list, const struct tracks *tracks)
{
    const struct timeline *const timeline = &tracks->profile->timeline;
    *list = (struct process_list){0};
    AUTO_FREE struct kin *kin = memory_zeroed(timeline->processes.count + 1, sizeof *kin);
    link_kin(tracks, kin);
    for (size_t id = kin[0].first_child, depth = 0; id;) {
        vector_push(
            list, {&timeline->processes.items[id - 1], depth, kin[id].cpu_ns, kin[id].waiting_ns});
        if (kin[id].first_child) {
            id = kin[id].first_child;
            depth++;
            continue;
        }
        for (; !kin[id].next_sibling && kin[id].parent; depth--)
            id = kin[id].parent;
        id = kin[id].next_sibling;
    }
}

const char *process_caption(const struct timed_process *process)
{
    return *process->title ? process->title : *process->command ? process->command : process->name;
}

/* Compilers name their input among dozens of options, and gcc beside its temporary files. */
static bool names_a_file(const char *word)
{
    const char *const name = text_base_name(word);
    return *word != '-' && fnmatch("[!.]*.[[:alpha:]]*", name, 0) == 0 &&
           fnmatch("cc??????.*", name, 0) != 0;
}

char *process_short_caption(const struct timed_process *process)
{
    AUTO_FREE char *words = string_copy(process_caption(process));
    if (strlen(words) <= SHORT_CAPTION)
        return TAKE(words);
    char *rest = words;
    char *caption = string_format("%s …", text_base_name(strsep(&rest, " ")));
    const size_t bare_length = strlen(caption);
    while (rest && !*process->title && strlen(caption) < SHORT_CAPTION) {
        const char *const word = strsep(&rest, " ");
        if (!names_a_file(word) || strstr(caption, text_base_name(word)))
            continue;
        AUTO_FREE char *before = caption;
        caption = string_format("%s %s", before,
                                strlen(word) <= SHORT_CAPTION / 2 ? word : text_base_name(word));
    }
    if (strlen(caption) > bare_length)
        return caption;
    free(caption);
    const char *const whole = process_caption(process);
    int length = SHORT_CAPTION;
    while (length && ((uint8_t)whole[length] & 0xc0) == 0x80) /* within a character */
        length--;
    return string_format("%.*s…", length, whole);
}

struct formatted process_status(const struct timed_process *process)
{
    struct formatted result;
    const char *const signal = sigabbrev_np(WTERMSIG(process->status));
    if (process->end_ns == TIMELINE_NEVER || process->status == STATUS_UNKNOWN)
        snprintf(result.text, sizeof result.text, "%s",
                 process->end_ns == TIMELINE_NEVER ? "running" : "unknown");
    else if (!WIFSIGNALED(process->status))
        snprintf(result.text, sizeof result.text, "exit %d", WEXITSTATUS(process->status));
    else if (signal)
        snprintf(result.text, sizeof result.text, "SIG%s", signal);
    else
        snprintf(result.text, sizeof result.text, "signal %d", WTERMSIG(process->status));
    return result;
}
