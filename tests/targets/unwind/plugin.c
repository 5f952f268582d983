/* A library with one busy function, called NAME. */
#include "target.h"

#ifndef NAME
#define NAME plugin_one
#endif

static FRAME void NAME(double seconds)
{
	spin(seconds);
}

FRAME void plugin_run(double seconds);
FRAME void plugin_run(double seconds)
{
	NAME(seconds);
}
