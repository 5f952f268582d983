/* The --mine filter: stacks reduced to the user's own code. */
#pragma once

#include "analysis/ownership.h"
#include "analysis/stack_node.h"

/* Replaces a tree of `*count` nodes. A stack that has own frames keeps only those, and any other
 * stays whole, so no cost is lost. Returns the cost of those other stacks. */
Cost mine_reduce(const Profile *profile, const Ownership *ownership, StackNode **tree,
                 uint32_t *count);

/* By node, the self cost that it would have under --mine; zero unless it is a line of the user's
 * own code. Free with g_free. */
Cost *mine_line_costs(const Ownership *ownership, const StackNode *nodes);

/* A compiler can give an instruction a system header's line, yet not say where that code was
 * inlined. Moves such a frame to its function's file, with no line. */
void mine_leave_header(const Profile *profile, const bool *system_files, ProfileFrame *frame);
