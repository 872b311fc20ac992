#include "profile/diff/latency_statistic.h"

#include "base/text.h"

#include <math.h>

/* --light times no smaller part of a function's calls than one in so many. */
enum { SPARSEST_TIMING = 128 };

static bool parse_percentile(const char *digits, double *share)
{
    enum { MOST_DIGITS = 8 };
    const size_t whole = strspn(digits, "0123456789"), length = strlen(digits);
    if (!whole || length > MOST_DIGITS)
        return false;
    if (whole > 2) {
        *share = strtod(digits, NULL) / pow(10, (double)whole);
        return whole == length && text_starts_with(digits, "99");
    }
    const size_t decimals = digits[whole] == '.' ? strspn(digits + whole + 1, "0123456789") : 0;
    *share = strtod(digits, NULL) / 100;
    return length == whole + (decimals ? decimals + 1 : 0) && *share > 0;
}

bool latency_statistic_parse(const char *name, struct latency_statistic *out)
{
    *out = (struct latency_statistic){STATISTIC_PERCENTILE, 0.5};
    if (text_equal(name, "mean"))
        out->kind = STATISTIC_MEAN;
    else if (text_equal(name, "max") || text_equal(name, "p100"))
        *out = (struct latency_statistic){STATISTIC_MAX, 1};
    else if (!text_equal(name, "median"))
        return *name == 'p' && parse_percentile(name + 1, &out->share);
    return true;
}

double latency_statistic_of(struct latency_statistic statistic, const struct histogram *histogram)
{
    return statistic.kind == STATISTIC_MEAN
               ? histogram_mean(histogram)
               : (double)histogram_percentile(histogram, statistic.share);
}

double latency_statistic_least_calls(struct latency_statistic statistic)
{
    return statistic.kind == STATISTIC_MAX
               ? 1
               : round(LATENCY_TAIL_CALLS / fmin(statistic.share, 1 - statistic.share));
}

double latency_timed_calls(const struct histogram *histogram)
{
    return (double)histogram->calls / (histogram->is_estimated ? SPARSEST_TIMING : 1);
}

static double variance_of_mean(const struct histogram *histogram)
{
    const double mean = histogram_mean(histogram);
    double squares = 0;
    vector_for_each (bucket, &histogram->buckets)
        squares += (double)bucket->calls * pow((double)bucket->ns - mean, 2);
    return squares / (double)histogram->calls / latency_timed_calls(histogram);
}

/* The number of calls below the true percentile is binomial, whatever the lengths are like. Two
 * such ranges that just touch are `deviations` apart. */
static double share_reach(double share, const struct histogram *histogram, double deviations)
{
    return deviations * M_SQRT1_2 * sqrt(share * (1 - share) / latency_timed_calls(histogram));
}

static double distance(const struct histogram *histogram, double share, double other_share)
{
    return fabs((double)histogram_percentile(histogram, share) -
                (double)histogram_percentile(histogram, fmin(fmax(other_share, 0), 1)));
}

double latency_statistic_noise(struct latency_statistic statistic, const struct histogram *lower,
                               const struct histogram *higher, double deviations)
{
    const double share = statistic.share;
    const double fewest = fmin(latency_timed_calls(lower), latency_timed_calls(higher));
    if (fewest < LATENCY_TAIL_CALLS)
        return INFINITY;
    if (statistic.kind == STATISTIC_MEAN)
        return deviations * sqrt(variance_of_mean(lower) + variance_of_mean(higher));
    /* With few calls the range of `lower` is cut off at its longest. Then ten calls of `higher`
     * must exceed that, which chance brings about once in a thousand times. */
    const double tail = LATENCY_TAIL_CALLS / fewest;
    return distance(lower, share, fmax(share + share_reach(share, lower, deviations), tail)) +
           distance(higher, share, fmin(share - share_reach(share, higher, deviations), 1 - tail));
}
