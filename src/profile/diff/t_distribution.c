#include "profile/diff/t_distribution.h"

#include <math.h>

/* With t = sqrt(freedom) tan(angle), the density is cos(angle)^(freedom - 1) on a finite range,
 * which Simpson's rule integrates well. */
static double tail_beyond(double angle, double freedom)
{
    enum { STEPS = 48 };
    const double negligible = angle + 6 / sqrt(freedom);
    const double step = (fmin(negligible, M_PI_2) - angle) / STEPS;
    double sum = 0;
    for (int i = 0; i <= STEPS; i++) {
        const double weight = i == 0 || i == STEPS ? 1 : i % 2 ? 4 : 2;
        sum += weight * pow(fabs(cos(angle + i * step)), freedom - 1);
    }
    return sum * step / 3 * exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) / sqrt(M_PI);
}

double t_distribution_quantile(double tail, unsigned freedom)
{
    enum { HALVINGS = 26 };
    double low = 0, high = M_PI_2;
    for (int i = 0; i < HALVINGS; i++) {
        const double middle = (low + high) / 2;
        *(tail_beyond(middle, freedom) > tail ? &low : &high) = middle;
    }
    return sqrt(freedom) * tan(low);
}

double t_table_quantile(struct t_table *table, double freedom)
{
    const unsigned whole = (unsigned)fmax(fmin(freedom, T_MOST_FREEDOM), 1);
    if (table->quantiles[whole] == 0)
        table->quantiles[whole] = t_distribution_quantile(table->tail, whole);
    return table->quantiles[whole];
}
