/* The form in which a selection keeps its stacks: a tree of frames, in one array. */
#pragma once

#include "analysis/filter.h"

/* A frame of a stack that has cost. Nodes are in preorder: those after a node and before its
 * `end` are its callees. Node 0 stands above the outermost frames. */
typedef struct {
	uint32_t parent, end;
	uint32_t location;
	ProfileFrame frame;
	Cost self, total;
} StackNode;
