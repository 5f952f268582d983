/* D, as gdc, ldc and dmd build it. Its frames are native, so only its collector is read. */
#pragma once

#include "lang/base/language.h"

extern const Language d_language;
