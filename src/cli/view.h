/* cgattach view, and the browsing of any complete profile or of a comparison. */
#pragma once

#include "compare/comparison.h"

/* Whether we are in the foreground of a terminal that the browser can use. */
bool view_is_possible(void);

/* Pass &filter_default for no filter. Returns the exit status: 0 when the user leaves, 128+N when
 * signal N ends it, or EXIT_OWN_FAILURE, having said why. */
int view_profile(const Profile *profile, const Filter *filter);
int view_comparison(const Comparison *comparison);
