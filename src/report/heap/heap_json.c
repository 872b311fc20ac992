/* docs/heap-report.md gives the fields. */
#include "profile/heap/course.h"
#include "profile/heap/peak_bias.h"
#include "profile/heap/sampling.h"
#include "profile/heap_keys.h"
#include "report/heap/heap.h"
#include "report/heap/processes.h"

enum { MOST_COURSES = 100 };

static void write_sum(struct json *json, const struct profile *profile, const struct heap_sum *sum)
{
    size_t column = 0;
    for (int is_error = 0; is_error <= 1; is_error++) {
        json_open(json, is_error ? "errors" : "values", '{');
        for (enum heap_metric metric = 0; metric < HEAP_METRIC_COUNT; metric++) {
            if (!heap_profile_column(profile, metric, &column))
                continue;
            if (is_error)
                json_real(json, heap_metric_name(metric),
                          round(heap_margin(sum->variances[metric])));
            else
                json_integer(json, heap_metric_name(metric), sum->values[metric]);
        }
        json_close(json, '}');
    }
}

static void write_course(struct json *json, const struct heap_sites *sites, uint32_t site)
{
    struct heap_course course;
    heap_course_of(sites, site, &course);
    json_text(json, "trend", heap_trend_name(course.trend));
    json_real(json, "bytes_per_second", round(course.bytes_per_second));
    json_open(json, "held", '[');
    for (size_t step = 0; step < sites->profile->heap.steps.count; step++)
        json_real(json, NULL, course.levels[step]);
    json_close(json, ']');
}

static void write_sites(struct json *json, const struct heap_sites *sites)
{
    AUTO_FREE uint32_t *order = heap_sites_rank_by_holding(sites);
    json_open(json, "sites", '[');
    for (size_t i = 0; order[i]; i++) {
        const struct heap_site *const site = &sites->list.items[order[i]];
        const struct named_function *const function =
            &sites->frames.tree.functions.items[site->place.function];
        json_open(json, NULL, '{');
        json_text(json, "function", function->name);
        json_text(json, "image", function->image);
        json_text(json, "file", site->place.file);
        json_integer(json, "line", site->place.line);
        write_sum(json, sites->profile, &site->sum);
        if (i < MOST_COURSES && sites->profile->heap.steps.count)
            write_course(json, sites, order[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_if_known(struct json *json, const char *key, uint64_t bytes)
{
    json_real(json, key, bytes ? (double)bytes : NAN);
}

static void write_steps(struct json *json, const struct heap_history *history)
{
    double held = 0;
    size_t next = 0;
    json_open(json, "steps", '[');
    for (size_t i = 0; i < history->steps.count; i++) {
        const struct heap_step *const step = &history->steps.items[i];
        for (; next < history->changes.count && history->changes.items[next].step == i; next++)
            held += history->changes.items[next].amounts.held_bytes;
        json_open(json, NULL, '{');
        json_integer(json, "end_ns", (int64_t)step->end_ns);
        json_real(json, "held", held < 0.5 ? 0 : round(held));
        write_if_known(json, "highest", step->highest_bytes);
        write_if_known(json, "resident", step->resident.total);
        write_if_known(json, "anonymous", step->resident.anonymous);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_processes(struct json *json, const struct heap_sites *sites)
{
    AUTO_FREE struct heap_sum *sums = heap_process_sums(sites);
    json_open(json, "processes", '[');
    for (size_t i = 0; i < sites->profile->heap.processes.count; i++) {
        const struct heap_process *const process = &sites->profile->heap.processes.items[i];
        json_open(json, NULL, '{');
        json_integer(json, "pid", process->pid);
        json_integer(json, "parent", process->parent_pid);
        json_text(json, "name", process->name);
        json_text(json, "command", process->command);
        json_text(json, "allocator", process->allocator);
        json_text(json, "status", *process->ending ? process->ending : "running");
        json_integer(json, "start_ns", (int64_t)process->start_ns);
        json_integer(json, "end_ns", (int64_t)process->end_ns);
        json_boolean(json, "has_earlier_blocks", process->has_earlier_blocks);
        write_sum(json, sites->profile, &sums[i]);
        write_if_known(json, "peak", process->peak_bytes);
        write_if_known(json, "first_resident", process->first_resident.total);
        write_if_known(json, "resident", process->last_resident.total);
        write_if_known(json, "anonymous", process->last_resident.anonymous);
        write_if_known(json, "peak_resident", process->peak_resident);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_heap(struct json *json, const struct profile *profile)
{
    AUTO_HEAP_SITES sites;
    heap_sites_init(&sites, profile);
    json_open(json, "heap", '{');
    write_sum(json, profile, &sites.total);
    json_integer(json, "least_peak", llround(heap_peak_bias(&sites).least_bytes));
    if (profile->heap.steps.count)
        json_integer(json, "peak_ns", (int64_t)profile_property_number(profile, PROPERTY_PEAK_NS));
    write_sites(json, &sites);
    write_steps(json, &profile->heap);
    write_processes(json, &sites);
    json_close(json, '}');
}
