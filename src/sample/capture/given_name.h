/* Follows the name that a program has given a thread in its language's runtime, of which the kernel
 * knows nothing, or only the first 15 bytes. The thread is not stopped for that. */
#pragma once

#include "sample/capture/sampler_state.h"

/* Reads the name if that is due. It is cheap enough for every poll and sample. */
void given_name_follow(SampledThread *thread);

/* Reads it now. A thread keeps its last name once the runtime has forgotten it. */
void given_name_read(SampledThread *thread);

/* For when the process runs a new program. */
void given_name_forget(SampledThread *thread);
