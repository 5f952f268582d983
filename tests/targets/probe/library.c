/* A library that calls its function 7 times as it is loaded, and 3 times as it is unloaded. */
#include "target.h"

static volatile long sink;

FRAME void in_library(void);
FRAME void in_library(void)
{
	sink++;
}

static __attribute__((constructor)) FRAME void on_load(void)
{
	for (int i = 0; i < 7; i++)
		in_library();
}

static __attribute__((destructor)) FRAME void on_unload(void)
{
	for (int i = 0; i < 3; i++)
		in_library();
}
