/* Student's t distribution. */
#pragma once

/* The value that t exceeds with the chance `tail`, which is below a half. `freedom` is at least 1.
 */
double t_distribution_quantile(double tail, unsigned freedom);

/* With more degrees of freedom, t hardly changes. */
enum { T_MOST_FREEDOM = 200 };

/* Remembers the quantiles for one `tail`. The rest starts as zeroes. */
struct t_table {
    double tail;
    double quantiles[T_MOST_FREEDOM + 1];
};

double t_table_quantile(struct t_table *table, double freedom);
