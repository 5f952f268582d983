/* The names that a JIT compiler gives to the code it generates, in /tmp/perf-PID.map. */
#pragma once

#include "module/module.h"
#include "symbols/base/symbol.h"

typedef struct PerfMap PerfMap;

/* `module` is of kind MODULE_GENERATED. */
PerfMap *perf_map_new(const Module *module);
void perf_map_free(PerfMap *map);

/* Both first read what was added to the file. Results stay valid until the next call of either. */
Symbol perf_map_resolve(PerfMap *map, uint64_t address);
SymbolStatus perf_map_status(PerfMap *map);
