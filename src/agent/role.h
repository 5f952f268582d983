/* What a hooked function does, and so where the agent finds its arguments. */
#pragma once

typedef enum {
	ROLE_NONE,

	/* Allocators. */
	ROLE_MALLOC,         /* (size, ...) */
	ROLE_CALLOC,         /* (count, size) */
	ROLE_MEMALIGN,       /* (alignment, size) */
	ROLE_POSIX_MEMALIGN, /* (&block, alignment, size), and returns 0 on success */
	ROLE_REALLOC,        /* (block, size, ...) */
	ROLE_FREE,           /* (block, ...) */

	/* The safety hooks, which only keep the probes from doing harm. */
	ROLE_FIND_FDE, /* the unwinder's _Unwind_Find_FDE */
	ROLE_REMAP,    /* (address, length, ...) of memory that may become unreadable */
	ROLE_MADVISE,
	ROLE_PROCESS_MADVISE,
	ROLE_PRCTL,
	ROLE_SYSCALL, /* (number, ...) */
} Role;
