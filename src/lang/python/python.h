/* CPython, from 3.9 to 3.14. */
#pragma once

#include "lang/base/language.h"

extern const Language python_language;
