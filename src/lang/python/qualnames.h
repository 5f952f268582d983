/* Qualified names for 3.9 and 3.10, whose code objects know only "total" of "Ledger.total". A
 * function object has the whole name, so that of the code, or of the code around it, is sought. */
#pragma once

#include "lang/python/frames.h"

/* Completes the names that have not been sought yet. One that is not found stays as it is. The
 * target may be running. */
void py_qualify_names(PyReader *reader, const PyStack *stack);
