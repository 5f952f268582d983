/* Julia's garbage collector. */
#pragma once

#include "lang/base/gc.h"

extern const GcOperations julia_gc_operations;
