/* The second unit of twins.c. */
#include "twins.h"

TWIN void hot_far(long rounds)
{
	CHURN(4, rounds); /* hot far */
}

TWIN static void namesake(long rounds)
{
	CHURN(5, rounds); /* hot namesake */
}

void call_other_namesake(long rounds)
{
	namesake(rounds);
	sink--;
}
