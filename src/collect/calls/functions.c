#include "collect/calls/functions.h"

#include "base/notice.h"
#include "collect/calls/calls.h"
#include "profile/call_keys.h"

#include <fnmatch.h>

enum { MOST_TAIL_CALLS_NAMED = 10 };

/* What a counter counts. */
struct probed_function {
    struct image *image;
    uint64_t bias, address;
    bool hides_time; /* in a tail call that the filter is likely to have left out */
    bool was_called;
};

struct collector {
    const struct function_request *request;
    struct profile *profile;
    struct symbolizer *symbolizer;
    struct object_patterns libraries;
    VECTOR(struct probed_function) functions;
    struct probe_census census;
    uint64_t functions_seen;
    bool *has_only_matched, *has_skip_matched; /* for each glob */
};

static uint64_t choose(void *context, const struct probe_scene *scene,
                       const struct probe_object *object)
{
    (void)scene;
    struct collector *const collector = context;
    if (collector->request->all_objects)
        return true;
    return collector->libraries.count
               ? object_patterns_match(&collector->libraries, object->file->image)
               : object->is_executable;
}

static struct image_symbol symbol_of(const struct code_range *function, uint32_t alias)
{
    return function->name_count ? function->names[alias] : (struct image_symbol){function->start};
}

/* `ns::f` also finds `ns::f(int)`, and a name that is full of brackets finds itself. */
static bool glob_matches(const char *glob, const char *name)
{
    const size_t length = strlen(glob);
    return fnmatch(glob, name, 0) == 0 ||
           (strncmp(glob, name, length) == 0 && (name[length] == '(' || !name[length]));
}

/* By any alias, as linked or as shown. It marks the globs that do. */
static bool is_named_by(struct name_list globs, struct image *image,
                        const struct code_range *function, bool *matched)
{
    bool is_named = false;
    for (uint32_t alias = 0; globs.count && alias < MAX(function->name_count, 1U); alias++) {
        const struct image_symbol symbol = symbol_of(function, alias);
        AUTO_FREE char *shown = image_symbol_display_name(image, &symbol);
        for (size_t i = 0; i < globs.count; i++) {
            if (!glob_matches(globs.items[i], shown) &&
                !(symbol.name && glob_matches(globs.items[i], symbol.name)))
                continue;
            is_named = matched[i] = true;
        }
    }
    return is_named;
}

static bool is_wanted(const struct collector *collector, struct image *image,
                      const struct code_range *function)
{
    const struct function_request *const request = collector->request;
    return (!request->only.count ||
            is_named_by(request->only, image, function, collector->has_only_matched)) &&
           !is_named_by(request->skip, image, function, collector->has_skip_matched);
}

static void explain(const struct collector *collector, struct image *image,
                    const struct code_range *function, enum probe_outcome outcome)
{
    const struct image_symbol symbol = symbol_of(function, 0);
    AUTO_FREE char *name = image_symbol_display_name(image, &symbol);
    AUTO_FREE char *phrase = probe_outcome_phrase(outcome);
    profile_add_property(collector->profile, PROPERTY_PROBES_DETAIL, "%s (in %s) is %s", name,
                         object_name(image), phrase);
}

static void announce(const struct function_observer *observer, struct image *image,
                     const struct code_range *function, uint32_t counter)
{
    const struct image_symbol symbol = symbol_of(function, 0);
    AUTO_FREE char *name = image_symbol_display_name(image, &symbol);
    observer->chosen(observer->context, counter, name, image_info(image)->name);
}

static void add_function(struct collector *collector, const struct probe_object *object,
                         const struct code_range *function, struct plan *plan)
{
    const uint32_t counter = (uint32_t)collector->functions.count;
    const enum probe_outcome outcome =
        counter < probe_counter_limit(&collector->request->probes)
            ? sites_add_function(plan, function, counter, collector->request->probes.measures_time)
            : PROBE_TOO_MANY;
    collector->census.outcomes[outcome]++;
    if (probe_is_counted(outcome))
        vector_push(&collector->functions,
                    {object->file->image, object->bias, function->start,
                     collector->request->only.count && collector->request->probes.measures_time &&
                         sites_has_tail_call(plan->map, function)});
    if (probe_is_counted(outcome) && collector->request->observer.chosen)
        announce(&collector->request->observer, object->file->image, function, counter);
    if (outcome != PROBE_COMPLETE && collector->request->explains)
        explain(collector, object->file->image, function, outcome);
}

static void fill(void *context, const struct probe_object *object, struct plan *plan)
{
    struct collector *const collector = context;
    const size_t before = collector->functions.count;
    vector_for_each (range, &plan->map->ranges) {
        collector->functions_seen += range->kind == RANGE_FUNCTION;
        if (range->kind == RANGE_FUNCTION && is_wanted(collector, object->file->image, range))
            add_function(collector, object, range, plan);
    }
    if (collector->functions.count == before)
        return;
    /* The file may be gone by the end of the run. */
    symbolizer_image(collector->symbolizer, object->file->image, object->bias);
    if (collector->request->probes.measures_time)
        sites_add_recoveries(plan);
}

static struct error *unmatched_library(const struct collector *collector)
{
    vector_for_each (pattern, &collector->libraries)
        if (!pattern->has_matched)
            return error_remedy(error_new("the program has loaded no library '%s'", pattern->text),
                                "Name it as 'ldd' or /proc/PID/maps does, or probe all with -U.");
    return NULL;
}

static struct error *check_anything_chosen(const struct collector *collector)
{
    if (probe_census_total(&collector->census))
        return NULL;
    TRY(unmatched_library(collector));
    if (!collector->functions_seen)
        return error_new("found no functions: the code has neither symbols nor an unwind table");
    const struct name_list only = collector->request->only;
    if (only.count && !collector->has_only_matched[0])
        return error_remedy(error_new("no function matches --only '%s'", only.items[0]),
                            "A glob matches whole names, and libraries need -u or -U.");
    return error_new("--skip leaves no function to probe");
}

static struct error *approve(void *context, const struct probe_object *executable, bool is_complete)
{
    (void)executable;
    return is_complete ? unmatched_library(context) ?: check_anything_chosen(context) : NULL;
}

static void notice_unmatched_globs(const struct collector *collector, const char *option,
                                   struct name_list globs, const bool *has_matched)
{
    for (size_t i = 0; i < globs.count; i++)
        if (!has_matched[i])
            notice("%s '%s' matches nothing yet; %s", option, globs.items[i],
                   collector->request->all_objects || collector->libraries.count
                       ? "code that is loaded later may"
                       : "a later program may, and libraries need -u or -U");
}

static void notice_unmatched(void *context)
{
    const struct collector *const collector = context;
    object_patterns_notice_unmatched(&collector->libraries, "-u");
    if (!collector->functions_seen) /* the globs have not been tried */
        return;
    notice_unmatched_globs(collector, "--only", collector->request->only,
                           collector->has_only_matched);
    notice_unmatched_globs(collector, "--skip", collector->request->skip,
                           collector->has_skip_matched);
}

static void warn_of_tail_calls(const struct collector *collector)
{
    AUTO_FREE char *names = NULL;
    size_t count = 0;
    vector_for_each (function, &collector->functions) {
        struct image_symbol symbol;
        if (!function->hides_time || !function->was_called ||
            !image_function_at(function->image, function->address, &symbol) ||
            count++ >= MOST_TAIL_CALLS_NAMED)
            continue;
        AUTO_FREE char *name = image_symbol_display_name(function->image, &symbol);
        AUTO_FREE char *before = TAKE(names);
        names = before ? string_format("%s, %s", before, name) : TAKE(name);
    }
    AUTO_FREE char *more = count > MOST_TAIL_CALLS_NAMED
                               ? string_format(" and %zu more", count - MOST_TAIL_CALLS_NAMED)
                               : NULL;
    if (names)
        profile_warn(collector->profile,
                     "%s%s can end in a tail call, whose time is not in %s own.", names, more ?: "",
                     count == 1 ? "its" : "their");
}

static struct counter_name name_counter(void *context, uint32_t counter)
{
    struct collector *const collector = context;
    struct probed_function *const function = &collector->functions.items[counter];
    function->was_called = true;
    const uint32_t code = symbolizer_image(collector->symbolizer, function->image, function->bias);
    return (struct counter_name){
        symbolizer_locate(collector->symbolizer, code, function->address, ADDRESS_SAMPLED)};
}

static void warn_of_unmatched(const struct collector *collector)
{
    const struct name_list only = collector->request->only;
    vector_for_each (pattern, &collector->libraries)
        if (!pattern->has_matched)
            profile_warn(collector->profile, "The program loaded no library '%s'.", pattern->text);
    for (size_t i = 0; i < only.count; i++)
        if (!collector->has_only_matched[i])
            profile_warn(collector->profile, "No function matches --only '%s'.", only.items[i]);
}

static struct error *run(struct collector *collector, struct probe_engine *engine)
{
    TRY(probe_engine_run(engine));
    const struct probe_result *const result = probe_engine_result(engine);
    if (!result->warnings.count)
        TRY(check_anything_chosen(collector));
    const struct calls_writer writer = {collector->profile, &collector->request->probes,
                                        collector->request->has_elapsed, collector, name_counter};
    calls_write(&writer, result, &collector->census);
    warn_of_tail_calls(collector);
    warn_of_unmatched(collector);
    if (collector->request->observer.written)
        collector->request->observer.written(collector->request->observer.context, &writer);
    symbolizer_resolve(collector->symbolizer);
    return NULL;
}

struct error *collect_functions(const struct function_request *request, struct profile *profile)
{
    AUTO_FREE bool *has_only_matched = memory_zeroed(request->only.count + 1, sizeof(bool));
    AUTO_FREE bool *has_skip_matched = memory_zeroed(request->skip.count + 1, sizeof(bool));
    struct collector collector = {request, profile, .has_only_matched = has_only_matched,
                                  .has_skip_matched = has_skip_matched};
    TRY(symbolizer_create(profile, &(struct symbolizer_options){.skip_lines = true},
                          &collector.symbolizer));
    for (size_t i = 0; i < request->libraries.count && !request->all_objects; i++)
        object_patterns_add(&collector.libraries, request->libraries.items[i]);
    const struct probe_client client = {&collector,
                                        request->all_objects || request->libraries.count,
                                        false,
                                        choose,
                                        fill,
                                        approve,
                                        notice_unmatched};
    struct probe_engine *const engine = probe_engine_create(&request->probes, &client);
    struct error *const error = run(&collector, engine);
    symbolizer_destroy(collector.symbolizer);
    probe_engine_destroy(engine);
    object_patterns_deinit(&collector.libraries);
    vector_deinit(&collector.functions);
    return error;
}
