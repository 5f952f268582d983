/* The types that prober.h shares with the parts behind it: the prober, and what is asked of it. */
#pragma once

#include "module/module_set.h"
#include "probe/read/readings.h"
#include "symbols/base/symbol.h"

typedef struct Prober Prober;

typedef struct {
	ProbeChooser chooser;
	ModuleSet *modules;
	const SymbolOptions *symbols;
	uint32_t tasks; /* all the TASK_ bits that the chooser may give */
	bool may_have_many_probes;
	bool needs_room; /* times or allocations are asked for already */
	bool children;
	bool starts_after_samples; /* samples have been taken already */
	int64_t slow_ns;           /* a timed call at least this long is kept as a span */
	HeapOptions heap;

	void *context;
	/* Called once the target has the modules that it starts with. False ends the recording. */
	bool (*review)(void *context, bool may_load_code, bool is_attach, GError **error);
} ProberOptions;
