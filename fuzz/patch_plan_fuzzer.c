/* The survey of an ELF file's code, and the patches for its functions, bindings and allocators. */
#include "fuzz.h"
#include "probe/engine/refusal.h"
#include "probe/heap/allocator_sites.h"
#include "probe/plan/patch.h"
#include "probe/plan/sites.h"
#include "probe/survey/survey.h"

static void add_functions(struct plan *plan)
{
    uint32_t counter = 0;
    vector_for_each (range, &plan->map->ranges)
        if (range->kind == RANGE_FUNCTION)
            sites_add_function(plan, range, counter++, true);
}

static void add_bindings(struct plan *plan)
{
    vector_for_each (transfer, &plan->map->transfers)
        if (code_map_slot_of(plan->map, transfer))
            sites_add_binding(plan, transfer, "puts", 0);
}

static void add_allocators(struct plan *plan)
{
    CLEANUP(allocator_code_deinit) struct allocator_code code = {0};
    allocators_find(plan->map->image, &code);
    vector_for_each (range, &plan->map->ranges)
        if (range->kind == RANGE_FUNCTION && code.functions.count < 16)
            vector_push(&code.functions, {"malloc", range->start, {{HEAP_ALLOCATES, 1}}});
    AUTO_FREE enum probe_outcome *outcomes =
        memory_zeroed(code.functions.count + 1, sizeof *outcomes);
    allocator_sites_add(plan, &code, outcomes);
}

/* A branch into the middle of a patch would run half of a jump, unless it has moved to a stub. */
static void check_branches(const struct plan *plan, const struct patch_write *write)
{
    vector_for_each (transfer, &plan->map->transfers) {
        if (transfer->target <= write->address ||
            transfer->target >= write->address + write->size ||
            !(code_map_marks(plan->map, transfer->address) & MARK_REACHED))
            continue;
        bool has_moved = false;
        vector_for_each (window, &plan->windows)
            has_moved |= transfer->address >= window->start && transfer->address < window->end;
        REQUIRE(has_moved);
    }
}

static void check_plan(const struct code_map *map, void (*fill)(struct plan *))
{
    CLEANUP(plan_deinit) struct plan plan;
    plan_init(&plan, map);
    fill(&plan);
    sites_add_recoveries(&plan);
    plan_finish(&plan);
    CLEANUP(patch_deinit) struct patch patch;
    patch_build(&plan, &runtime_timing, &patch);
    uint64_t end = 0;
    vector_for_each (write, &patch.writes) {
        const struct cursor code = code_map_bytes(map, write->address);
        REQUIRE(end <= write->address && write->size <= MIN(code.left, LONGEST_PATCH));
        REQUIRE(memcmp(write->before, code.at, write->size) == 0);
        check_branches(&plan, write);
        end = write->address + write->size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { LARGEST_TEXT = 1 << 20 }; /* a larger claim only costs time */
    struct image *image;
    if (!fuzz_succeeded(image_open_bytes(data, size, "/nonexistent/image", &image)))
        return 0;
    if (image_info(image)->text_size <= LARGEST_TEXT && fuzz_succeeded(refuse_image(image))) {
        struct code_map *const map = code_map_create(image);
        check_plan(map, add_functions);
        check_plan(map, add_bindings);
        check_plan(map, add_allocators);
        code_map_destroy(map);
    }
    image_release(image);
    return 0;
}
