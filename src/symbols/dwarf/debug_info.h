/* Answers from one module's DWARF: the functions and the lines at an address. */
#pragma once

#include "module/debug_file.h"
#include "symbols/base/range_map.h"
#include "symbols/dwarf/definitions.h"
#include "symbols/elf/symbol_table.h"

typedef struct {
	const FunctionName *function; /* NULL if no entry covers the address, as in assembly */
	SourceLine place;
} DebugFrame;

typedef struct {
	bool damaged;
	bool lacks_supplement;   /* the file that dwz made was not found */
	const char *missing_dwo; /* the first .dwo file that was not found, or NULL */
} DebugInfoGaps;

typedef struct DebugInfo DebugInfo;

/* `file` holds the DWARF and was found at `path`. `search`, `table` and `code`, a range map of the
 * module's code, must outlive the result. NULL if the DWARF cannot be read at all. */
DebugInfo *debug_info_new(const DebugSearch *search, const ElfFile *file, const char *path,
                          SymbolTable *table, GArray *code);
void debug_info_free(DebugInfo *info);

/* Appends at least one DebugFrame, the innermost first. All but the last have a name. Returns the
 * contiguous code of the last one's function, or NULL. */
const Range *debug_info_find(DebugInfo *info, uint64_t address, GArray *frames);

/* The number, from 1, of the unit that answers for `address`; 0 if none does. */
uint32_t debug_info_unit_number(const DebugInfo *info, uint64_t address);

/* Fills in what a unit says about a source file. */
void debug_info_describe_source(DebugInfo *info, uint32_t number, const char *path,
                                SourceFacts *facts);

/* The entry of the function that debug_info_find ends with. Its unit is NULL if there is none. */
DieRef debug_info_function(DebugInfo *info, uint64_t address);

/* Never NULL. */
const FunctionName *debug_info_name(DebugInfo *info, DieRef entry);

/* How many sequences of lines start at `address`, in all units. */
guint debug_info_sequences_at(DebugInfo *info, uint64_t address);

/* The entry of the function `name`, which shares the code at `start`; see definitions_find. It
 * passes over `skipped` units that have one. */
DieRef debug_info_definition(DebugInfo *info, const char *name, uint64_t start, guint skipped);

/* The DieRefs of the functions whose code starts at `start`: in the unit that answers for that
 * address, and with `in_all_units` in the others that have lines there. Free it. */
GArray *debug_info_functions_at(DebugInfo *info, uint64_t start, bool in_all_units);

/* The DieRefs of the twins that a clone's function has lost, or NULL; see orphans.h. */
const GArray *debug_info_orphans(DebugInfo *info, DieRef clone);

/* As debug_info_find, for that function. What is known only of its twins is left out. Returns
 * the number of its unit. */
uint32_t debug_info_find_twin(DebugInfo *info, DieRef twin, uint64_t start, uint64_t address,
                              GArray *frames);

/* Appends, as uint64_t, every address from `start` to `end` at which debug_info_find may change its
 * answer. They come in no order, with repeats, and with some from outside. */
void debug_info_add_bounds(DebugInfo *info, uint64_t start, uint64_t end, GArray *bounds);

/* Calls `visit` for the functions that were inlined somewhere, some more than once, and without the
 * places of their declarations. It stops early after `budget_ms` of CPU time. */
typedef void InlinedVisitor(const FunctionName *function, void *context);
void debug_info_visit_inlined(DebugInfo *info, unsigned budget_ms, InlinedVisitor *visit,
                              void *context);

/* Units are read on demand, so this can grow with each search. */
DebugInfoGaps debug_info_gaps(const DebugInfo *info);
