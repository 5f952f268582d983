/* The languages whose runtimes can be read. Each has a folder here. */
#pragma once

#include "lang/python/python.h"

/* Their frames are woven into a chain in this order. */
static const Language *const languages[] = {
	&python_language,
};
