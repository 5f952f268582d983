/* Names D's types, for --alloc. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* `type` is the address of a TypeInfo, plus 1 for an array of that type. NULL if it is none, or one
 * of a kind that is not known. Memory is read through thread `tid`. */
char *d_name_type(pid_t tid, uint64_t type);
