/* Gives modules, code addresses and call chains their ids in a profile, and has the symbolizer
 * thread name each new location. */
#pragma once

#include "module/snapshot.h"
#include "record/jit_locations.h"
#include "symbols/jit_advice.h"

typedef struct {
	SymbolizerThread *symbolizer_thread;
	Profile *profile;
	GHashTable *modules;  /* Module to id */
	GHashTable *codeless; /* the locations of probes whose code has not been asked for */
	JitLocations *generated;
} StackTable;

typedef struct {
	CodeAddress place;
	Layer layer;
	uint32_t stack; /* the id of the stack that ends here */
} StackLevel;

/* A thread's last stack. Its next one mostly has the same outer frames, whose ids are reused. */
typedef struct {
	GArray *levels; /* StackLevel, outermost first */
	guint interned; /* the levels that have their ids */
	bool whole;
	int64_t time_ns;
	JitPassage passage;
} StackCache;

/* The ids that a CAPTURE_EVENT_STACK has got in the profile. */
typedef struct {
	uint32_t thread, stack;
} StackIds;

StackTable stack_table_init(SymbolizerThread *symbolizer_thread);
void stack_table_clear(StackTable *table);

/* Directs what follows to a new profile. */
void stack_table_begin(StackTable *table, Profile *profile);

uint32_t stack_table_module_id(StackTable *table, const Module *module);

/* Not for a place in a MODULE_GENERATED, which has no id without a time. */
uint32_t stack_table_location_id(StackTable *table, CodeAddress place);

/* For a probed function's entry, whose code is saved only with `keeps_code` or a sample there. */
uint32_t stack_table_entry_id(StackTable *table, CodeAddress place, bool keeps_code);

/* The second returns the id of the chain that the first was last given. */
void stack_cache_set(StackCache *cache, const CallChain *chain);
uint32_t stack_table_intern(StackTable *table, StackCache *cache);
