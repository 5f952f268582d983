/* Where a CAPTURE_STACK has ended up in the profile. */
#pragma once

#include <stdint.h>

typedef struct {
	uint32_t thread, stack;
} StackIds;
