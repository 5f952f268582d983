/* Until tests/fuzz/process.c includes profile/profile.h instead. */
#pragma once

#include "profile/profile.h"

#define FORMAT_TIME_MAX_NS PROFILE_AMOUNT_MAX
