/* Lets a program print what a symbolizer should say about its own code. */
#pragma once

#include <stddef.h>

/* A place in the source, and the inlined calls that led there. */
typedef struct Site {
	const char *function;
	const char *file;
	int line;
	const struct Site *caller;
} Site;

#define SITE(caller) (&(const Site){ __func__, __FILE__, __LINE__, caller })
#define INLINED static inline __attribute__((always_inline))
#define KEPT __attribute__((noinline))

/* Prints the link-time address of the call to it, then the site and its callers. */
void report(const Site *site);
void other_file(void);

/* First in its unit, so that gcc makes this header file 1 of the line table. */
__attribute__((unused)) static KEPT void in_header(void)
{
	report(SITE(NULL));
}

INLINED void innermost(const Site *caller)
{
	report(SITE(caller));
}
