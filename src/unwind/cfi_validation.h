/* Validates CFI before libunwind sees it. libunwind trusts its input, so a damaged table could make
 * it read out of bounds or divide by zero. */
#pragma once

#include "module/byte_reader.h"

/* Whether call-frame instructions are well formed, and use only what compilers emit. */
bool cfi_is_valid(ByteReader instructions);
