/* The rules that say where a function came from, if it is not the user's own. docs/filters.md gives
 * them in words. */
#pragma once

#include "profile/profile.h"

/* From the nearest to the user's own code to the furthest. */
typedef enum __attribute__((packed)) {
	ORIGIN_OWN,
	ORIGIN_PACKAGE, /* installed by a language's package manager, as an application may be too */
	ORIGIN_LIBRARY,
	ORIGIN_RUNTIME, /* of a language: it starts the program and its threads */
	ORIGIN_SYSTEM,  /* the C library, the loader, the kernel and start-up files */
	ORIGIN_UNKNOWN, /* only of [incomplete] */
} Origin;

/* Whether such code runs the program, rather than being a part of it. */
static inline bool origin_is_platform(Origin origin)
{
	return origin == ORIGIN_RUNTIME || origin == ORIGIN_SYSTEM;
}

/* Ends with NULL. Only * is special, and a pattern without a slash also matches a base name. */
typedef const char *const *Globs;

/* A module's path begins with this in place of the directory in which a runtime has its bin/,
 * unless users install there too. */
#define RUNTIME_PREFIX "$RUNTIME"

/* Applies to a function that meets every condition that is set. */
typedef struct {
	Origin origin;
	Globs modules;     /* its module's path */
	Globs files;       /* its source file's path, which is "" if it has none */
	Globs names;       /* its full name */
	Globs short_names; /* its name without a return type */
	Globs beside;      /* the name of any function of its module */
	bool (*test)(const Profile *profile, const char *name, const ProfileFile *file);
} OriginRule;

enum { ORIGIN_RULES_MOST = 64 };

/* The first rule that applies decides. */
extern const OriginRule origin_rules[];
extern const size_t origin_rule_count;
