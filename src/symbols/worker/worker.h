/* A process that reads modules on the symbolizer's behalf. libdwarf and the demanglers can crash
 * or loop on a damaged file, and that must not end the recording.
 *
 * The worker is this same program, started again under another name: any program that links this
 * file can serve as one, before its main runs. */
#pragma once

#include "symbols/worker/module_symbols.h"

typedef struct Worker Worker;

/* NULL if no worker can be started. `options` must outlive it. */
Worker *worker_start(const SymbolOptions *options);

/* Waits for it to end. Returns whether it had been ended for using too much time. */
bool worker_stop(Worker *worker);

/* These are false if the worker died, after which it can only be stopped. A module's trust must
 * not change during a worker's life. Results stay valid until the next call. */
bool worker_resolve(Worker *worker, Module *module, Trust trust, uint64_t address, Symbol *symbol);
bool worker_status(Worker *worker, Module *module, Trust trust, SymbolStatus *status);
bool worker_variable(Worker *worker, Module *module, Trust trust, uint64_t address,
                     const char **name);

/* NULL if the worker died. Free it. */
Outline *worker_outline(Worker *worker, Module *module, Trust trust, uint64_t start, uint64_t end,
                        const GArray *targets);
FunctionList *worker_functions(Worker *worker, Module *module, Trust trust, char *const *keys);
GPtrArray *worker_inlined(Worker *worker, Module *module, Trust trust, unsigned budget_ms);
