/* Go's runtime, from version 1.18 on. */
#pragma once

#include "lang/base/language.h"

extern const Language go_language;
