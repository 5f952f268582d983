/* Names Julia's types, for --alloc. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The type of the objects that have this tag, as Julia prints it in Main; NULL if it is no tag.
 * What is too long, or cannot be printed, is "…". Memory is read through thread `tid`. */
char *julia_name_type(pid_t tid, uint64_t tag);
