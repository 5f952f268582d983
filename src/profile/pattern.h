/* PATTERN on the command line: a shell glob, or the exact text. */
#pragma once

#include "profile/profile.h"

/* The pattern that matches only this text. Free with g_free. */
char *pattern_quote(const char *text);

/* Matches either of the thread's names, or its id in decimal. */
bool pattern_matches_thread(const char *pattern, const ProfileThread *thread);

/* Matches the base name or the path. */
bool pattern_matches_module(const char *pattern, const ProfileModule *module);

/* GLOB or MODULE:GLOB, against the full name, the name without parameters, or the short name.
 * Shared code matches by any of its functions. */
bool pattern_matches_function(const char *pattern, const char *name, const ProfileModule *module);

/* A word that is in the full name of every function that the pattern matches, or "". Shortening a
 * name makes no new words, so looking for this one first saves shortening nearly all. Free it. */
char *pattern_needed_word(const char *pattern);

/* For each function of the profile, whether any of `patterns` (which may be NULL) matches it,
 * or the function of which it is a coroutine part or an OpenMP region. Free with g_free. */
bool *pattern_mark_functions(char **patterns, const Profile *profile);

/* Suggestions for a pattern that matched nothing: a few short names that contain it or are a typo
 * or two away, the nearest first, quoted and joined by commas; NULL if there are none. Printable.
 * Free with g_free. */
char *pattern_suggest_functions(const Profile *profile, const char *pattern);
