#include "profile/heap/frames.h"

#include "base/hash.h"
#include "profile/own_code.h"

enum {
    LONGEST_SEARCH = 256, /* frames */
    /* A C library that is linked in has no lines, and a stripped library few names. So this many
     * callers in the same image are tried for one that is better known. */
    NEAR_CALLERS = 3,
};

static const struct profile_location *location_of(const struct heap_frames *frames,
                                                  struct heap_frame frame)
{
    const struct profile *const profile = frames->profile;
    return &profile->locations.items[profile->stacks.items[frame.stack].location];
}

struct heap_frame heap_frame_caller(const struct heap_frames *frames, struct heap_frame frame)
{
    if (frame.index + 1 < location_of(frames, frame)->line_count)
        return (struct heap_frame){frame.stack, frame.index + 1};
    return (struct heap_frame){frames->profile->stacks.items[frame.stack].caller};
}

struct heap_place heap_frame_place(const struct heap_frames *frames, struct heap_frame frame)
{
    const struct function_tree *const tree = &frames->tree;
    if (!frame.stack)
        return (struct heap_place){tree->nodes.items[tree->node_of_stack[0]].function, 0, ""};
    const struct profile_location *const location = location_of(frames, frame);
    struct heap_place place = {function_tree_at(tree, location, frame.index), 0, ""};
    if (location->line_count && location->lines[frame.index].line) {
        place.line = location->lines[frame.index].line;
        place.file = frames->profile->functions.items[location->lines[frame.index].function].file;
    }
    return place;
}

uint64_t heap_place_hash(struct heap_place place)
{
    return hash_combine(hash_word(map_pair(place.function, place.line)),
                        place.line ? (uintptr_t)place.file : 0);
}

int heap_place_compare(const struct heap_frames *frames, struct heap_place a, struct heap_place b)
{
    const struct named_function *const functions = frames->tree.functions.items;
    if (a.function != b.function)
        return named_function_compare(&functions[a.function], &functions[b.function]);
    return COMPARE(a.line, b.line) ?: a.file == b.file ? 0 : strcmp(a.file, b.file);
}

static enum heap_role role_at(const struct heap_frames *frames, struct heap_frame frame)
{
    return frames->roles[heap_frame_place(frames, frame).function];
}

/* The first from `frame` outwards that has at least this role. */
static struct heap_frame find_role(const struct heap_frames *frames, struct heap_frame frame,
                                   enum heap_role least)
{
    for (int i = 0; frame.stack && i < LONGEST_SEARCH; i++) {
        if (role_at(frames, frame) >= least)
            return frame;
        frame = heap_frame_caller(frames, frame);
    }
    return (struct heap_frame){0};
}

struct heap_frame heap_frame_own_caller(const struct heap_frames *frames, struct heap_frame frame)
{
    return find_role(frames, heap_frame_caller(frames, frame), HEAP_ROLE_HELPER);
}

static int how_well_known(const struct heap_frames *frames, struct heap_frame frame)
{
    const struct heap_place place = heap_frame_place(frames, frame);
    return (place.line > 0) + !own_code_is_nameless(&frames->tree.functions.items[place.function]);
}

static struct heap_frame find_owner(const struct heap_frames *frames, struct heap_frame from,
                                    enum heap_role least)
{
    struct heap_frame best = find_role(frames, from, least), at = best;
    for (int i = 0; at.stack && i < NEAR_CALLERS; i++) {
        at = find_role(frames, heap_frame_caller(frames, at), least);
        if (!at.stack || location_of(frames, at)->mapping != location_of(frames, best)->mapping)
            break;
        if (how_well_known(frames, at) > how_well_known(frames, best))
            best = at;
    }
    return best;
}

void heap_frames_init(struct heap_frames *frames, const struct profile *profile)
{
    *frames = (struct heap_frames){profile};
    function_tree_add(&frames->tree, profile, NULL, NULL);
    frames->roles = memory_zeroed(frames->tree.functions.count, sizeof *frames->roles);
    for (size_t id = 1; id < frames->tree.functions.count; id++)
        frames->roles[id] = heap_role_of(&frames->tree.functions.items[id]);
    frames->owners = memory_zeroed(profile->stacks.count, sizeof *frames->owners);
    vector_for_each (sample, &profile->samples) {
        const struct heap_frame innermost = {sample->stack};
        const struct heap_frame owner = find_owner(frames, innermost, HEAP_ROLE_HELPER);
        frames->owners[sample->stack] = owner.stack ? owner : innermost;
    }
}

/* The line for which a helper allocates; a stack of 0 if `owner` is no helper. */
static struct heap_frame find_client(const struct heap_frames *frames, struct heap_frame owner)
{
    return role_at(frames, owner) == HEAP_ROLE_HELPER ? find_owner(frames, owner, HEAP_ROLE_OWN)
                                                      : (struct heap_frame){0};
}

void heap_frames_pass_helpers(struct heap_frames *frames)
{
    const size_t count = frames->tree.functions.count;
    AUTO_FREE struct heap_place *clients = memory_zeroed(count, sizeof *clients);
    AUTO_FREE bool *has_several = memory_zeroed(count, sizeof *has_several);
    for (size_t stack = 1; stack < frames->profile->stacks.count; stack++) {
        const struct heap_frame client = find_client(frames, frames->owners[stack]);
        if (!client.stack)
            continue;
        const uint32_t helper = heap_frame_place(frames, frames->owners[stack]).function;
        const struct heap_place place = heap_frame_place(frames, client);
        has_several[helper] |=
            clients[helper].function && heap_place_compare(frames, clients[helper], place) != 0;
        clients[helper] = place;
    }
    for (size_t stack = 1; stack < frames->profile->stacks.count; stack++) {
        const struct heap_frame client = find_client(frames, frames->owners[stack]);
        if (client.stack && has_several[heap_frame_place(frames, frames->owners[stack]).function])
            frames->owners[stack] = client;
    }
}

struct heap_frame heap_frame_within_owner(const struct heap_frames *frames, uint32_t stack)
{
    const struct heap_frame owner = frames->owners[stack];
    struct heap_frame within = {0};
    for (struct heap_frame at = {stack};
         at.stack && (at.stack != owner.stack || at.index != owner.index);
         at = heap_frame_caller(frames, at))
        within = at;
    return within;
}

void heap_frames_deinit(struct heap_frames *frames)
{
    function_tree_deinit(&frames->tree);
    free(frames->roles);
    free(frames->owners);
}
