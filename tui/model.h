/* The analysis on screen. It works on a copy of the profile, so the recorder waits only while
 * what is new is copied. */
#pragma once

#include "analysis/columns.h"
#include "analysis/summary.h"
#include "record/control.h"

typedef struct {
	Filter filter;
	ControlPhase phase;
	uint32_t generation;
	Profile *profile;
	Names *names;
	Selection *selection;
	Summary *summary;
	CellContext cells;
} Model;

/* Copies what is new. Returns true if the profile is another one, in which earlier ids mean
 * nothing. Call model_analyse() before using the model again. */
bool model_fetch(Model *model, Control *control);

/* After a fetch, or a change to the filter. */
void model_analyse(Model *model);
void model_clear(Model *model);
