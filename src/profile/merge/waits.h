/* Joins the waits of merged profiles, by what their objects are called in every run. */
#pragma once

#include "profile/merge/sum.h"

/* Adds the waits of the sum's input. `known` maps the text of each of the sum's waits to its id; it
 * starts empty, and owns its keys. */
void waits_add(ProfileSum *sum, GHashTable *known);
