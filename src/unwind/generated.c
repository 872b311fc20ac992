#include "unwind/generated.h"

#include "base/hash.h"
#include "base/memory.h"

/* Bytes before an address and from it on: those that identify it, and those that are followed. */
enum { NEAR_BEFORE = 16, NEAR_AFTER = 112, FAR_BEFORE = 4096, FAR_AFTER = 8192 };

static struct code_position read_around(const struct code_reader *code, uint64_t address,
                                        size_t before, size_t after, uint8_t *buffer)
{
    before = MIN(before, address - code->start);
    after = MIN(after, code->end - address);
    return (struct code_position){
        buffer, code->read(code->context, address - before, buffer, before + after), before};
}

struct generated_site *generated_find(struct generated_cache *cache, const struct code_reader *code,
                                      uint64_t address, bool is_return)
{
    struct generated_site *const site = &cache->sites[hash_word(address) % GENERATED_SITES];
    const bool is_same_place = site->address == address && site->is_return == is_return;
    if (is_same_place && site->checked_in == cache->walks)
        return site;
    uint8_t buffer[NEAR_BEFORE + NEAR_AFTER];
    const struct code_position near = read_around(code, address, NEAR_BEFORE, NEAR_AFTER, buffer);
    /* A process's last samples are read after it has gone. */
    if (!near.size || near.size < near.at)
        return is_same_place && site->process == cache->process ? site : NULL;
    const uint64_t hash = hash_bytes(near.bytes, near.size);
    if (!is_same_place || site->code_hash != hash) {
        *site = (struct generated_site){address, hash, .is_return = is_return,
                                        .follows_call = is_return && code_follows_call(near)};
        site->is_outside_frame = !is_return && code_is_outside_frame(near);
        site->returns_to_register =
            site->is_outside_frame && code_returns_to_register(near, &site->return_register);
    }
    site->checked_in = cache->walks;
    site->process = cache->process;
    return site;
}

void generated_analyse(struct generated_site *site, const struct code_reader *code)
{
    if (site->is_analysed)
        return;
    uint8_t buffer[FAR_BEFORE + FAR_AFTER];
    const struct code_position far =
        read_around(code, site->address, FAR_BEFORE, FAR_AFTER, buffer);
    site->is_analysed = far.size > far.at;
    if (!site->is_analysed)
        return;
    if (frame_layout_from_return(far, site->is_return, &site->layouts[0]))
        site->layout_count++;
    if (frame_layout_from_use(far, site->is_return, &site->layouts[site->layout_count]))
        site->layout_count++;
}
