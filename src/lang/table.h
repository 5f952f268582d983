/* The languages whose runtimes can be read. Each has a folder here. */
#pragma once

#include "lang/d/d.h"
#include "lang/go/go.h"
#include "lang/julia/julia.h"
#include "lang/python/python.h"

/* Their frames are woven into a chain in this order. */
static const Language *const languages[] = {
	&python_language,
	&go_language,
	&d_language,
	&julia_language,
};
