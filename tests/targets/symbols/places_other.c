/* The second unit of places.c. */
#include "places.h"

static KEPT void twin(void)
{
	innermost(SITE(NULL));
}

KEPT void other_file(void)
{
	twin();
	report(SITE(NULL));
}
