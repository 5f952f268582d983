/* A process that reads modules on the symbolizer's behalf. libdwarf and the demanglers can crash
 * or loop on a damaged file, and that must not end the recording.
 *
 * The worker is this same program, started again under another name: any program that links this
 * file can serve as one, before its main runs. */
#pragma once

#include "symbols/worker/query.h"

typedef struct Worker Worker;

/* NULL if no worker can be started. `options` must outlive it. */
Worker *worker_start(const SymbolOptions *options);

/* Waits for the worker to end. Returns whether it was killed for exceeding its time limit. */
bool worker_stop(Worker *worker);

/* False if the worker died, after which it can only be stopped. A module's trust must not change
 * during a worker's life. */
bool worker_ask(Worker *worker, Module *module, Trust trust, const SymbolQuery *query,
                SymbolAnswer *answer);

/* Sets `name` to what symbol_demangle gives. False if the worker died. */
bool worker_demangle(Worker *worker, const char *symbol, char **name);
