#include "symbols/base/source_facts.h"

SourceFacts *source_facts_new(void)
{
	SourceFacts *facts = g_new0(SourceFacts, 1);

	facts->places = g_array_new(FALSE, FALSE, sizeof(SourcePlace));
	return facts;
}

void source_facts_free(SourceFacts *facts)
{
	if (!facts)
		return;
	g_free(facts->md5);
	g_free(facts->listed_path);
	g_array_unref(facts->places);
	g_free(facts);
}
