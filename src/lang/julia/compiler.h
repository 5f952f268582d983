/* Julia's compiled methods, for probes. */
#pragma once

#include "lang/base/compiler.h"

extern const Compiler julia_compiler;
