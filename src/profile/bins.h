/* Histograms of the time per call: arrays of ProfileBin, rising. NULL stands for an empty one. */
#pragma once

#include "profile/profile.h"

#define bins_at(bins, index) (&g_array_index(bins, ProfileBin, index))

/* The calls in all of them. */
uint64_t bins_count(const GArray *bins);

/* Adds `more` to `*sum`, which it makes if need be. Bins that overlap become one. */
void bins_add(GArray **sum, const GArray *more);

/* From the bytes of such an array, as the file has them. NULL if they are not sound. */
GArray *bins_decode(const void *data, size_t size);
