/* Adds the entries of one profile after another to their sum, by the rules in profile/schema.h. */
#pragma once

#include "profile/profile.h"

typedef struct {
	Profile *profile;
	GPtrArray *differences; /* as merge_differences() gives them */

	const Profile *input; /* that is being added */
	const char *input_name;
	/* The sum's id for each of the input's, in the tables that are done. An id in any other table
	 * is taken to be the sum's already. */
	uint32_t *ids[TABLE_COUNT];
} ProfileSum;

/* Makes `ids` for a table, with all 0, and returns them. They last until sum_end_input(). */
uint32_t *sum_new_ids(ProfileSum *sum, TableId table);
void sum_end_input(ProfileSum *sum);

/* The id of the sum's entry that has the key of `entry`. If it is new, its sums are 0. */
uint32_t sum_find(ProfileSum *sum, TableId table, const void *entry);

/* Adds `entry` to `total`. Returns false if a sum reached the end of its range and stopped there,
 * unless that is a counter of the heap or of events. */
bool sum_combine(ProfileSum *sum, TableId table, void *total, const void *entry);

/* Does both of those, and returns the id. */
uint32_t sum_add(ProfileSum *sum, TableId table, const void *entry);

/* Adds all of the input's entries, and sets the table's `ids`. */
void sum_add_table(ProfileSum *sum, TableId table);
void sum_add_stacks(ProfileSum *sum);

/* Adds the input's samples. None is cut short: a row that is full is followed by another. */
void sum_add_samples(ProfileSum *sum);

/* Adds the counters of an input. False, with nothing changed, if a sum is more than a file holds.
 */
bool sum_add_counters(ProfileSum *sum, ProfileCounters added);

/* Empties a table whose entries own nothing, and to which nothing refers. */
void sum_clear_table(ProfileSum *sum, TableId table);

/* `known`, which is a string of the sum; with " (and others)" after it if `added` differs. */
const char *sum_join_strings(ProfileSum *sum, const char *known, const char *added);
