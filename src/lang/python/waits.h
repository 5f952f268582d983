/* Names the waits of Python's locks, queues and events, which the kernel sees only as futexes. */
#pragma once

#include "module/snapshot.h"

/* As Language.name_wait. */
const char *py_wait_name(const CallChain *chain);
