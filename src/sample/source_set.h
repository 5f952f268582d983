/* Sets up a sampler's sources from sources/table.h, with the state that each asks for. */
#pragma once

#include "sample/capture/sampler_state.h"

/* Call source_set_destroy also after a failure. */
bool source_set_create(Sampler *sampler, GError **error);
void source_set_destroy(Sampler *sampler);

/* The `source_states` of one sampler, process or thread, in one block. Free it with g_free. */
void **source_set_new_states(StateScope scope);
