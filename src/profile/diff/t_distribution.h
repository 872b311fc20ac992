/* Student's t distribution. */
#pragma once

/* The value that t exceeds with the chance `tail`, which is below a half. `freedom` is at least 1.
 */
double t_distribution_quantile(double tail, unsigned freedom);
