/* The name of code that several functions share, because a compiler or a linker folded them:
 * "[shared] cold_twin | hot_twin". It lists them all, in order. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SHARED_MARK "[shared] "

/* Sorts `names`, so that every build of the same functions gets the same name. Free it. */
char *shared_name_join(GPtrArray *names);

bool name_is_shared(const char *name);

/* The functions that a name stands for: those that share the code, or else just the one. Free with
 * g_strfreev. */
char **shared_name_split(const char *name);

/* Whether `name` is of shared code, and lists `function`, which may lack its parameters. */
bool shared_name_lists(const char *name, const char *function);

/* A shared name with up to `most` of the functions, each once and as `shorten` has it unless that
 * is NULL, and then the number of the others: "[shared] a | b | 97 more". Free it. */
typedef char *NameShortener(const char *name, const void *context);
char *shared_name_abridge(const char *name, unsigned most, NameShortener *shorten,
                          const void *context);
