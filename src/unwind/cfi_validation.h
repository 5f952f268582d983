/* libunwind trusts its input: a damaged table can make it read out of bounds or divide by zero. */
#pragma once

#include "module/byte_reader.h"

/* Whether call-frame instructions are well formed, and use only what compilers emit. */
bool cfi_is_valid(Reader instructions);
