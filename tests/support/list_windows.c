/* Prints what timing every function and binding of a file would do to its code, in file addresses:
 *
 *     window START END    instructions that move, and so may be entered only at START
 *     write START END     bytes that are overwritten
 */
#include "probe/plan/patch.h"
#include "probe/plan/sites.h"
#include "probe/survey/survey.h"

#include <inttypes.h>
#include <stdio.h>

static void print_plan(const struct code_map *map)
{
    CLEANUP(plan_deinit) struct plan plan;
    plan_init(&plan, map);
    vector_for_each (range, &map->ranges)
        if (range->kind == RANGE_FUNCTION)
            sites_add_function(&plan, range, 0, true);
    vector_for_each (transfer, &map->transfers)
        if (code_map_slot_of(map, transfer))
            sites_add_binding(&plan, transfer, "", 0);
    sites_add_recoveries(&plan);
    plan_finish(&plan);
    CLEANUP(patch_deinit) struct patch patch;
    patch_build(&plan, &runtime_timing, &patch);
    vector_for_each (window, &plan.windows)
        printf("window %" PRIx64 " %" PRIx64 "\n", window->start, window->end);
    vector_for_each (write, &patch.writes)
        printf("write %" PRIx64 " %" PRIx64 "\n", write->address, write->address + write->size);
}

int main(int count, char **arguments)
{
    struct image *image = NULL;
    struct error *const error =
        count == 2 ? image_open(arguments[1], &image) : error_new("usage: list-windows FILE");
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    struct code_map *const map = code_map_create(image);
    print_plan(map);
    code_map_destroy(map);
    image_release(image);
    return 0;
}
