/* Histograms of the time per call: arrays of ProfileBin, rising. NULL stands for an empty one. */
#pragma once

#include "profile/profile.h"

#define bins_at(bins, index) (&g_array_index(bins, ProfileBin, index))

/* The calls in all of the bins. */
uint64_t bins_count(const GArray *bins);

/* Adds `more` to `*sum`, which is created if need be. Bins that overlap become one. */
void bins_add(GArray **sum, const GArray *more);

/* A histogram from the bytes that a file has of it; NULL if they are damaged. */
GArray *bins_decode(const void *data, size_t size);
