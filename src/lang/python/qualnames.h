/* Qualified names for 3.9 and 3.10, whose code objects know only "total" of "Ledger.total". A
 * function object has the whole name, so that of the code, or of the code around it, is sought. */
#pragma once

#include "lang/python/frames.h"
#include "module/runtime/frame_table.h"

/* Completes the names that have not been sought yet. One that is not found stays as it is. The
 * target may be running, or be gone: then its `parent`, unless 0, may have the same code from
 * before a fork, or `table` the name from another process. */
void py_qualify_names(PyReader *reader, const PyStack *stack, pid_t parent, FrameTable *table);
