/* CPython's garbage collector. */
#pragma once

#include "lang/base/gc.h"

extern const GcOperations py_gc_operations;
