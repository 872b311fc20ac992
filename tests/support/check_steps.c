/* Usage: check-steps STEPS COMMAND [ARG...]
 * Runs the command until it stops itself, and then one instruction at a time. The calls that it
 * sees are the truth, with which the unwinder's answer is compared at every instruction. It prints
 * the numbers of steps, of stacks that were not whole, and of wrong ones. */
#include "collect/image_rules.h"
#include "stepping.h"
#include "target/memory.h"
#include "target/process_tree.h"
#include "unwind/unwind.h"

#include <inttypes.h>
#include <stdio.h>

enum { WINDOW = 4096, LONGEST_INSTRUCTION = 16 };

static pid_t pid;
static struct process_tree tree;
static struct map rules; /* by image */

static bool find_module(void *context, uint64_t address, struct unwind_module *out)
{
    const struct module *const module = address_space_find(context, address);
    if (!module || !module->file || !module->file->image)
        return false;
    struct map_entry *const entry = map_insert(&rules, (uintptr_t)module->file->image);
    entry->pointer = entry->pointer ?: image_rules_create(module->file->image);
    *out = (struct unwind_module){module->start, module->end, module->bias,
                                  ((struct image_rules *)entry->pointer)->table, .tag = module};
    return true;
}

static void move_window(struct unwind_memory *memory, uint64_t address)
{
    static uint8_t bytes[WINDOW];
    memory->address = address;
    memory->bytes = bytes;
    memory->size = target_read(pid, address, bytes, sizeof bytes);
}

static struct unwind_frame frames[UNWIND_MOST_FRAMES];

static size_t whole_stack(const struct saved_registers *saved)
{
    struct registers registers;
    registers_from_ptrace(saved, &registers);
    const struct unwind_target target = {&(struct unwind_memory){.move = move_window}, find_module,
                                         &process_tree_process(&tree, pid)->space};
    size_t count = 0;
    return unwind(&target, &registers, frames, &count) == UNWIND_COMPLETE ? count : 0;
}

int main(int count, char **words)
{
    struct saved_registers saved;
    pid = count > 2 ? run_until_stop(words + 2) : 0;
    if (!pid || !process_tree_adopt(&tree, pid) || !saved_registers_read(pid, &saved))
        return 1;
    /* Outermost first. Each of the first stack's is proved when it is returned to. */
    AUTO_VECTOR(uint64_t) returns = {0};
    for (size_t i = whole_stack(&saved); i-- > 1;)
        vector_push(&returns, frames[i].address);
    long steps = 0, partial = 0, wrong = 0;
    for (; steps < strtol(words[1], NULL, 10) && returns.count; steps++) {
        uint8_t bytes[LONGEST_INSTRUCTION];
        struct instruction instruction = {0};
        const uint64_t from = stopped_pc(&saved);
        instruction_decode(bytes, target_read(pid, from, bytes, sizeof bytes), from, &instruction);
        if (!step_once(pid, &saved))
            break;
        if (flow_is_call(instruction.flow))
            vector_push(&returns, from + instruction.length);
        else if (instruction.flow == FLOW_RETURN && stopped_pc(&saved) == vector_last(&returns))
            returns.count--;
        const size_t depth = whole_stack(&saved);
        bool is_right = depth == returns.count + 1;
        for (size_t i = 1; is_right && i < depth; i++)
            is_right = frames[i].address == returns.items[returns.count - i];
        *(depth ? &wrong : &partial) += !is_right;
        const struct module *const module = frames[0].tag;
        if (!is_right && module)
            fprintf(stderr, "%s at %s+0x%" PRIx64 "\n", depth ? "wrong" : "not whole",
                    module->file->path, frames[0].address - module->bias);
    }
    printf("%ld %ld %ld\n", steps, partial, wrong);
    return 0;
}
