/* Follows the resident memory of the traced processes, and adds its changes to the batch. */
#pragma once

#include "sample/capture/roster.h"

typedef struct Resident Resident;

/* Free it with g_free. */
Resident *resident_new(void);

void resident_add(Sampler *sampler, SampledProcess *process);
void resident_remove(Sampler *sampler, SampledProcess *process);

/* Returns when to call again at the latest. */
int64_t resident_service(Sampler *sampler, int64_t now_ns);
