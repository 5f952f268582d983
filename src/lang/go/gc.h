/* Go's garbage collector. */
#pragma once

#include "lang/base/gc.h"

extern const GcOperations go_gc_operations;
