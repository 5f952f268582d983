/* Chooses what to tell the user about generated code that has no names, by the samples in it. */
#pragma once

#include "module/maps.h"

typedef struct JitAdvice JitAdvice;

JitAdvice *jit_advice_new(void);
void jit_advice_free(JitAdvice *advice);

/* Forgets the samples, for another profile. */
void jit_advice_begin(JitAdvice *advice);

/* Where a stack leads through generated code. */
typedef struct {
	Module *generated; /* of its innermost frame in a MODULE_GENERATED; NULL if it has none */
	uint32_t location; /* of that frame, in the profile */
	Module *caller;    /* of the nearest other frame outside that, or NULL */
} JitPassage;

/* Counts samples of any stack, which was found with `maps`. */
void jit_advice_count(JitAdvice *advice, JitPassage passage, const MapsSpan *maps, bool is_waiting,
                      uint32_t samples);

typedef struct {
	void *context;
	bool (*lacks_name)(void *context, uint32_t location);
	void (*advise)(void *context, const Module *generated, const char *text);
} JitAudience;

/* Advises on each module of generated code that has samples. The text is "" if most of
 * those have names, or if too few samples would gain from them. */
void jit_advice_give(JitAdvice *advice, const JitAudience *audience);
