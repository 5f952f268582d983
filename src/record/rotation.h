/* The names of a recording's files, which --rotate numbers. */
#pragma once

#include "profile/file/destination.h"
#include "record/options.h"

/* The file that is written after `generation` others, or NULL if nothing is saved. */
char *rotation_path(const RecordOptions *options, uint32_t generation);

/* Keeps other recordings from all the numbers for as long as `claim` lives, and checks that the
 * files after the first could be written. Without --rotate, it does nothing. */
bool rotation_claim(const RecordOptions *options, Destination **claim, GError **error);

/* Gives the numbered profiles of an earlier recording their .old names. Where this one makes fewer,
 * they would pass for its own. */
bool rotation_set_earlier_aside(const RecordOptions *options, GError **error);
