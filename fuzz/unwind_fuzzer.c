/* Unwind rules, from the tables and the code of an ELF file, and walks over a made-up stack. */
#include "base/hash.h"
#include "collect/image_rules.h"
#include "fuzz.h"
#include "unwind/unwind.h"

enum { WALKS = 24, STACK_WORDS = 96, STACK_ADDRESS = 0x7ff00000 };

static bool find_module(void *context, uint64_t address, struct unwind_module *out)
{
    *out = *(const struct unwind_module *)context;
    return address >= out->start && address < out->end;
}

/* A return address, a frame pointer or a small number: what a walk can get somewhere with. */
static uint64_t plausible_word(const struct image_info *info, uint64_t seed)
{
    const uint64_t choice = hash_word(seed), number = choice >> 8;
    if (choice % 4 == 0)
        return STACK_ADDRESS + 8 * (number % STACK_WORDS);
    return choice % 4 == 1 ? number % 64 : info->text_start + number % info->text_size;
}

static void walk(struct unwind_module *module, const struct image_info *info, uint64_t seed)
{
    static struct unwind_frame frames[UNWIND_MOST_FRAMES];
    uint64_t stack[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = plausible_word(info, hash_combine(seed, i));
    struct registers registers = {0};
    /* Of a blocked thread, only the last two are known. */
    for (unsigned id = 0; seed % 2 && id < DWARF_REGISTER_COUNT; id++)
        registers_set(&registers, id, stack[id]);
    registers_set(&registers, REGISTER_SP, STACK_ADDRESS);
    registers_set(&registers, REGISTER_PC, info->text_start + info->text_size / WALKS * seed);
    struct unwind_memory memory = {STACK_ADDRESS, (const uint8_t *)stack, sizeof stack};
    size_t count = 0;
    unwind(&(struct unwind_target){&memory, find_module, module}, &registers, frames, &count);
    REQUIRE(count <= UNWIND_MOST_FRAMES);
    for (size_t i = 1; i < count; i++)
        REQUIRE(frames[i].address >= module->start && frames[i].address <= module->end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image *image;
    if (!fuzz_succeeded(image_open_bytes(data, size, "/nonexistent/image", &image)))
        return 0;
    const struct image_info *const info = image_info(image);
    if (info->is_native && info->text_size) {
        struct image_rules *const rules = image_rules_create(image);
        struct unwind_module module = {info->text_start, info->text_start + info->text_size,
                                       .rules = rules->table, .tag = image};
        for (uint64_t seed = 0; seed < WALKS; seed++)
            walk(&module, info, seed);
        image_rules_destroy(rules);
    }
    image_release(image);
    return 0;
}
