/* Reads many small ranges of another process's memory in few system calls. */
#pragma once

#include "os/memory.h"

typedef struct {
	uint64_t address;
	void *buffer;
	size_t size;
	bool is_read; /* in full */
} MemoryPiece;

/* They are read in their order. One that fails does not keep the others from being read, and
 * sets errno. */
void memory_read_pieces(pid_t tid, MemoryPiece *pieces, size_t count);

/* Likewise, a word from each address. False unless all of them were read. */
bool memory_gather_words(pid_t tid, const uint64_t *addresses, uint64_t *words, size_t count);
