/* The state of Julia's runtime in one process. */
#pragma once

#include "lang/julia/inlined.h"
#include "lang/julia/statements.h"

typedef struct {
	JuliaCatalog *catalog;
	Module *named;   /* has the frames without machine code */
	Module *runtime; /* libjulia-internal, */
	GArray *roles;   /* and what its functions do */
	JuliaStatements *statements;
	GMutex lock;
	Maps *maps; /* the latest reading; guarded by the lock */

	/* For the thread that weaves: */
	JuliaHeap *heap;
	JuliaInlined *inlined;
	GHashTable *images; /* a Module to its JuliaImage, or to NULL if it is no image */
} JuliaProcess;

typedef struct {
	uint64_t bias;
	GArray *functions; /* JuliaFunction; NULL until they could be read */
} JuliaImage;
