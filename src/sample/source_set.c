#include "sample/source_set.h"

#include "sample/sources/table.h"

#define SOURCE_ADDRESS(index, source) &(source),
static const SampleSource *const table[] = { SOURCE_TABLE(SOURCE_ADDRESS) };

void **source_set_new_states(StateScope scope)
{
	size_t starts[SOURCE_COUNT + 1] = { SOURCE_COUNT }; /* in words, which keeps each aligned */

	for (size_t i = 0; i < SOURCE_COUNT; i++)
		starts[i + 1] =
		    starts[i] + (table[i]->state_bytes[scope] + sizeof(void *) - 1) / sizeof(void *);
	void **states = g_new0(void *, starts[SOURCE_COUNT]);

	for (size_t i = 0; i < SOURCE_COUNT; i++)
		states[i] = states + starts[i];
	return states;
}

bool source_set_create(Sampler *sampler, GError **error)
{
	sampler->source_states = source_set_new_states(PER_SAMPLER);
	sampler->sources = g_new0(const SampleSource *, SOURCE_COUNT + 1);
	for (size_t i = 0, count = 0; i < SOURCE_COUNT; i++) {
		if (table[i]->is_enabled && !table[i]->is_enabled(sampler->options))
			continue;
		sampler->sources[count++] = table[i];
		if (table[i]->create && !table[i]->create(sampler, error))
			return false;
	}
	return true;
}

void source_set_destroy(Sampler *sampler)
{
	for (size_t i = SOURCE_COUNT; i-- > 0;)
		if (sampler->sources[i] && sampler->sources[i]->destroy)
			sampler->sources[i]->destroy(sampler);
	g_free(sampler->sources);
	g_free(sampler->source_states);
}
