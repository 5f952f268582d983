/* Now a part of registers.h. */
#pragma once

#include "arch/registers.h"
