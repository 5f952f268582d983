/* Finds the objects of a process's compiled code when they are first needed, so that those in which
 * no sample falls cost nothing. */
#pragma once

#include "lang/julia/heap.h"

/* Gives `generated` a finder, unless it has one, and has that read through the thread of `heap`. */
void julia_objects_attach(ModuleSet *modules, Module *generated, const JuliaHeap *heap);
