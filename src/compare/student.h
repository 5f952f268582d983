/* Student's t distribution. The degrees of freedom need not be whole. */
#pragma once

/* The chance of a value at least as far from 0 as `t`, on either side. */
double student_tails(double t, double freedom);

/* The t >= 0 whose two tails have this chance, which is above 0. */
double student_bound(double tails, double freedom);
