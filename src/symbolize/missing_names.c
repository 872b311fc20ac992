#include "base/text.h"
#include "image/debug_file.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "profile/scripts.h"
#include "symbolize/code.h"
#include "symbolize/debug_server.h"
#include "symbolize/package.h"

enum { MOST_WARNINGS = 5 };

/* Less than this is not worth a line. Nor is it that every stack starts in nameless code of libc.
 */
static const double least_own_share = 0.01, least_stack_share = 0.05;

struct shortfall {
    const struct code *code;
    double own;       /* the share of the running time that is in its nameless code */
    double in_stacks; /* the share of all samples that has such a frame anywhere */
    size_t last_sample;
};

static bool is_nameless(const struct profile *profile, const struct profile_location *location)
{
    if (!location->line_count)
        return true;
    const struct profile_function *const function =
        &profile->functions.items[location->lines[location->line_count - 1].function];
    const char *const image = text_base_name(profile->mappings.items[location->mapping].path);
    return text_starts_with(function->name, image) &&
           text_starts_with(function->name + strlen(image), "+0x");
}

/* For each stack, the innermost part of it that ends in a nameless frame, or 0. */
static uint32_t *find_nameless_frames(const struct profile *profile)
{
    AUTO_FREE bool *nameless = memory_zeroed(profile->locations.count, sizeof *nameless);
    for (size_t i = 1; i < profile->locations.count; i++)
        nameless[i] = is_nameless(profile, &profile->locations.items[i]);
    uint32_t *const nearest = memory_zeroed(profile->stacks.count, sizeof *nearest);
    for (uint32_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_stack *const stack = &profile->stacks.items[i];
        nearest[i] = nameless[stack->location] ? i : nearest[stack->caller];
    }
    return nearest;
}

static uint32_t mapping_of(const struct profile *profile, uint32_t stack)
{
    return profile->locations.items[profile->stacks.items[stack].location].mapping;
}

/* `shortfalls` has an entry for each mapping. Returns what the `own` shares are of. */
static const char *measure(const struct profile *profile, struct shortfall *shortfalls)
{
    const double total = (double)profile_total(profile, profile->default_value);
    double running = 0;
    bool has_waits = false;
    AUTO_FREE uint32_t *nearest = find_nameless_frames(profile);
    for (size_t i = 0; i < profile->samples.count && total > 0; i++) {
        const double share =
            (double)profile_sample_values(profile, i)[profile->default_value] / total;
        const uint32_t top = profile->samples.items[i].stack;
        const bool is_waiting = profile_is_waiting(profile, profile->samples.items[i].labels);
        has_waits |= is_waiting;
        running += is_waiting ? 0 : share;
        if (top && nearest[top] == top && !is_waiting)
            shortfalls[mapping_of(profile, top)].own += share;
        for (uint32_t at = nearest[top]; at; at = nearest[profile->stacks.items[at].caller]) {
            struct shortfall *const shortfall = &shortfalls[mapping_of(profile, at)];
            if (shortfall->last_sample != i + 1)
                shortfall->in_stacks += share;
            shortfall->last_sample = i + 1;
        }
    }
    for (size_t i = 0; i < profile->mappings.count && running > 0; i++)
        shortfalls[i].own /= running;
    return has_waits ? "running time" : "samples";
}

static char *advice_for_stripped(struct image *image, struct package_finder *packages)
{
    const char *const path = image_info(image)->path;
    const bool has_server = debug_server_is_configured() || !*image_info(image)->build_id;
    const char *const server = has_server ? "" : ", or set DEBUGINFOD_URLS";
    AUTO_FREE char *package = package_owning(packages, path);
    if (package)
        return string_format("it is stripped. Install the debug package of %s (usually %s-%s)%s",
                             package, package,
                             text_starts_with(package, "libc6") ? "dbg" : "dbgsym", server);
    return string_format("it is stripped. Install the debug package for %s, or give a build with "
                         "symbols to `sample -subst`%s",
                         path, server);
}

static char *advice_for_image(struct image *image, struct package_finder *packages)
{
    const char *const rejected = image_rejected_debug_file(image);
    if (image_is_damaged(image))
        return string_format("%s is truncated or damaged. Reinstall it", image_info(image)->path);
    if (rejected)
        return string_format("its debug file %s is damaged or of another build. Install the one "
                             "that matches",
                             rejected);
    if (*image_info(image)->path == '[')
        return string_copy("the kernel keeps only its exported names. Install the kernel's debug "
                           "package");
    if (image_has_debug_section(image, ".symtab"))
        return string_copy("its symbol table does not cover that code. Rebuild it with -g");
    return advice_for_stripped(image, packages);
}

static char *advice_for(const struct code *code, struct package_finder *packages)
{
    switch (code->kind) {
    case CODE_JIT:
        if (code->dump >= 0 && code->problem)
            return string_copy(code->problem);
        return string_format(
            "%s. Have the runtime write its perf map (node --perf-basic-prof, "
            "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, python -X perf)",
            code->problem ?: "its perf map does not list that code");
    case CODE_KERNEL:
        return code->problem ? string_format("%s. Run as root", code->problem)
                             : string_copy("/proc/kallsyms does not list that code");
    case CODE_IMAGE:
        return code->problem ? string_format("%s. With `sample -mayDie`, names are read at once",
                                             code->problem)
                             : advice_for_image(code->image, packages);
    default:
        return string_copy(code->problem);
    }
}

static bool matters(const struct profile *profile, const struct shortfall *shortfall)
{
    const struct code *const code = shortfall->code;
    if (!code || code->kind == CODE_UNMAPPED)
        return false;
    /* Only libc is a library that can also be run. C++'s threads also start in its own library. */
    const bool is_start_up = code->kind == CODE_IMAGE && !code->problem &&
                             profile->mappings.items[code->mapping].kind == MAPPING_LIBRARY &&
                             (*image_info(code->image)->interpreter ||
                              strstr(image_info(code->image)->path, "/libstdc++."));
    /* Every stack of a script starts in its runtime. */
    const bool is_runtime = scripts_is_runtime_image(profile->mappings.items[code->mapping].path) &&
                            scripts_are_in(profile);
    return shortfall->own >= least_own_share ||
           (shortfall->in_stacks >= least_stack_share && !is_start_up && !is_runtime);
}

static int compare_shortfalls(const void *left, const void *right)
{
    const struct shortfall *const a = left, *const b = right;
    return COMPARE(b->own, a->own) ?: COMPARE(b->in_stacks, a->in_stacks) ?: COMPARE(a->code, b->code);
}

static void warn_of(struct profile *profile, const struct shortfall *shortfall, const char *whole,
                    struct package_finder *packages)
{
    AUTO_FREE char *advice = advice_for(shortfall->code, packages);
    profile_warn(profile,
                 NAMES_WARNING_PREFIX "%s for %.1f%% of the %s (in %.1f%% of all stacks): %s.",
                 text_base_name(profile->mappings.items[shortfall->code->mapping].path),
                 100 * shortfall->own, whole, 100 * shortfall->in_stacks, advice);
}

void warn_of_missing_names(struct profile *profile, const struct code *codes, size_t count)
{
    if (!profile->samples.count)
        return;
    AUTO_FREE struct shortfall *shortfalls =
        memory_zeroed(profile->mappings.count, sizeof *shortfalls);
    for (size_t i = 0; i < count; i++)
        shortfalls[codes[i].mapping].code = &codes[i];
    const char *const whole = measure(profile, shortfalls);
    qsort(shortfalls, profile->mappings.count, sizeof *shortfalls, compare_shortfalls);
    CLEANUP(package_finder_deinit) struct package_finder packages = {0};
    size_t shown = 0, others = 0;
    double others_share = 0;
    for (size_t i = 0; i < profile->mappings.count; i++) {
        if (shown < MOST_WARNINGS && matters(profile, &shortfalls[i])) {
            shown++;
            warn_of(profile, &shortfalls[i], whole, &packages);
        } else if (shortfalls[i].code && shortfalls[i].code->mapping && shortfalls[i].own > 0) {
            others++;
            others_share += shortfalls[i].own;
        }
    }
    if (others_share >= least_own_share)
        profile_warn(profile, NAMES_WARNING_PREFIX "%zu %simage%s for %.1f%% of the %s.", others,
                     shown ? "more " : "", text_plural(others), 100 * others_share, whole);
}
