#include "runtimes/python/native_stack.h"

#include "base/text.h"
#include "image/symbols.h"

enum { LONGEST_PROLOGUE = 512 };

static bool holds(struct python_range range, uint64_t address)
{
    return address - range.start < range.end - range.start;
}

/* A program that embeds the static library has functions of its own in the same file. */
static bool is_all_interpreter(const struct image_info *info)
{
    return text_starts_with(info->soname, "libpython") || text_starts_with(info->name, "python");
}

/* The interpreter's static functions have any name, but lie between two that have its prefix. */
static void find_own_ranges(struct python_code_map *map, const struct runtime_host *host)
{
    const struct image_symbols functions = image_functions(host->image);
    bool follows_own = false;
    for (size_t i = 0; i < functions.count; i++) {
        const struct image_symbol *const function = &functions.items[i];
        const char *const name = function->name + (*function->name == '_');
        const uint64_t start = function->address + host->bias;
        if (!text_starts_with(name, "Py")) {
            follows_own &= function->is_local;
        } else if (!text_starts_with(name, "PyInit_")) {
            if (!follows_own)
                vector_push(&map->own, {start});
            vector_last(&map->own).end = start + function->size;
            follows_own = true;
        }
    }
}

static struct python_range find_function(const struct runtime_host *host, const char *name)
{
    const struct image_symbols functions = image_functions(host->image);
    for (size_t i = 0; i < functions.count; i++) {
        const uint64_t start = functions.items[i].address + host->bias;
        if (text_equal(functions.items[i].name, name))
            return (struct python_range){start, start + functions.items[i].size};
    }
    return (struct python_range){0};
}

void python_code_map_init(struct python_code_map *map, const struct runtime_host *host)
{
    const struct image_info *const info = image_info(host->image);
    const uint64_t text = info->text_start + host->bias;
    *map = (struct python_code_map){{text, text + info->text_size}};
    map->evaluator = find_function(host, "_PyEval_EvalFrameDefault");
    map->result_check = find_function(host, "_Py_CheckFunctionResult");
    if (!is_all_interpreter(info))
        find_own_ranges(map, host);
}

static uint64_t address_of(const struct python_native_stack *stack, size_t index)
{
    const struct unwind_frame *const frame = &stack->sample->frames[index];
    return frame->address - frame->is_return;
}

static int compare_with_range(const void *address, const void *item)
{
    const struct python_range *const range = item;
    const uint64_t wanted = *(const uint64_t *)address;
    return holds(*range, wanted) ? 0 : COMPARE(wanted, range->start);
}

bool python_native_is_own(const struct python_native_stack *stack, size_t index)
{
    const struct python_code_map *const map = stack->map;
    const uint64_t address = address_of(stack, index);
    return holds(map->text, address) &&
           (!map->own.count || bsearch(&address, map->own.items, map->own.count,
                                       sizeof *map->own.items, compare_with_range));
}

bool python_native_is_evaluator(const struct python_native_stack *stack, size_t index)
{
    return holds(stack->map->evaluator, address_of(stack, index));
}

bool python_native_runs_script(const struct python_native_stack *stack, size_t index)
{
    return stack->sample->frames[index].is_return && index + 1 < stack->sample->frame_count &&
           python_native_is_evaluator(stack, index) &&
           !(index && holds(stack->map->result_check, address_of(stack, index - 1)));
}

bool python_native_is_entering(const struct python_native_stack *stack, size_t index)
{
    return index == 0 && address_of(stack, 0) - stack->map->evaluator.start < LONGEST_PROLOGUE;
}

bool python_native_find(const struct python_native_stack *stack, uint64_t address, size_t *index)
{
    const struct runtime_sample *const sample = stack->sample;
    for (size_t i = *index; i + 1 < sample->frame_count; i++) {
        if (address >= sample->frames[i].sp && address < sample->frames[i + 1].sp &&
            holds(stack->map->text, address_of(stack, i))) {
            *index = i;
            return true;
        }
    }
    if (sample->end == UNWIND_COMPLETE || address < sample->frames[sample->frame_count - 1].sp)
        return false;
    *index = sample->frame_count;
    return true;
}
