/* The names of a recording's files, which --rotate numbers. */
#pragma once

#include "record/options.h"

/* The file that is written after `generation` others, or NULL if nothing is saved. */
char *rotation_path(const RecordOptions *options, uint32_t generation);

/* Gives the numbered profiles of an earlier recording their .old names. Where this one makes fewer,
 * they would pass for its own. */
bool rotation_set_earlier_aside(const RecordOptions *options, GError **error);
