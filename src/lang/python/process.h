/* CPython in one process: the state that the operations of its Language share. */
#pragma once

#include "lang/python/threads.h"
#include "lang/python/weave.h"

typedef struct {
	PyLayout layout;
	uint64_t runtime; /* the address of _PyRuntime */
	CodeMapping code; /* of the module that holds it */
	PyThreads *threads;
	PyWeaver *weaver;
} PyProcess;
