#include "profile/heap/peak_bias.h"

#include "profile/columns_and_labels.h"
#include "profile/heap/sampling.h"

/* Pickands' approximation of the chance that the estimate is ever so many deviations too high. */
static double chance_of_reaching(double deviations, double turnovers)
{
    const double density = exp(-deviations * deviations / 2) / sqrt(2 * M_PI);
    return turnovers * deviations * density + erfc(deviations / M_SQRT2) / 2;
}

/* Bytes are measured by their variance, which leaves out the blocks that are always sampled. What a
 * site never freed, or allocated only for the peak, was sampled once and adds no bias. */
static double bytes_beyond_margin(const struct heap_sites *sites)
{
    const double STEP = 0.01, CHANCE = 0.025, usual = heap_margin(1);
    double moving = 0, replaced = 0;
    vector_for_each (site, &sites->list) {
        const double *const variances = site->sum.variances;
        const double passed = variances[HEAP_ALLOC_SPACE] -
                              fmax(variances[HEAP_INUSE_SPACE], variances[HEAP_PEAK_SPACE]);
        replaced += fmax(passed, 0);
        moving += fmin(fmax(passed, 0), variances[HEAP_PEAK_SPACE]);
    }
    if (moving <= 0)
        return 0;
    double deviations = usual;
    while (chance_of_reaching(deviations, replaced / moving) > CHANCE)
        deviations += STEP;
    /* The biases of several runs add up, where their errors partly cancel. */
    return (deviations * sqrt((double)profile_runs(sites->profile)) - usual) * sqrt(moving);
}

struct heap_peak_bias heap_peak_bias(const struct heap_sites *sites)
{
    const double margin = heap_margin(sites->total.variances[HEAP_PEAK_SPACE]);
    const double peak = (double)sites->total.values[HEAP_PEAK_SPACE];
    const double beyond = bytes_beyond_margin(sites);
    return (struct heap_peak_bias){beyond > margin / 5, fmax(peak - margin - beyond, 0)};
}

struct heap_peak_bias heap_peak_bias_of_profile(const struct profile *profile)
{
    AUTO_HEAP_SITES sites;
    heap_sites_init(&sites, profile);
    return heap_peak_bias(&sites);
}
