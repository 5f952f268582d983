/* Julia 1.10 and 1.12. Its methods are machine code, so their frames are found by unwinding. What
 * is added is their names, the interpreter's frames, and which frames only pass a call on. */
#pragma once

#include "lang/base/language.h"

extern const Language julia_language;
