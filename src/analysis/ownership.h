/* Tells the user's own code from that of the system, toolchains, runtimes and package managers. */
#pragma once

#include "analysis/origin_rules.h"

typedef struct {
	Origin *origins;    /* by function */
	bool *own;          /* by function: whether it is the user's own */
	bool *system_files; /* by file: whether it is a system header or the like */
	bool has_runtime;   /* some function is a language's runtime */
	bool *start_up;     /* by function, as in analysis/start_up.h; NULL without a runtime */
} Ownership;

/* Tries every rule on every function, so use a selection's where there is one. */
Ownership *ownership_new(const Profile *profile);
void ownership_free(Ownership *ownership);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ownership, ownership_free)
