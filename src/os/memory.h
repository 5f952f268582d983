/* Reading and writing another process's memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Returns how many bytes were read, which is fewer than `size` at an unmapped page. */
static inline size_t memory_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size }, remote = { (void *)(uintptr_t)address, size };
	ssize_t count = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	return count > 0 ? (size_t)count : 0;
}

static inline bool memory_read_all(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	return memory_read(tid, address, buffer, size) == size;
}

enum { GATHERED_WORDS_MOST = 8 };

/* Reads a word from each address, in their order and in one call. */
static inline bool memory_gather_words(pid_t tid, const uint64_t *addresses, uint64_t *words,
                                       size_t count)
{
	struct iovec local = { words, count * sizeof *words }, remote[GATHERED_WORDS_MOST];

	for (size_t i = 0; i < count && i < GATHERED_WORDS_MOST; i++)
		remote[i] = (struct iovec){ (void *)(uintptr_t)addresses[i], sizeof *words };
	return count <= GATHERED_WORDS_MOST &&
	       process_vm_readv(tid, &local, 1, remote, count, 0) == (ssize_t)local.iov_len;
}

/* Only where the process itself may write. */
static inline bool memory_write_all(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
	struct iovec local = { (void *)(uintptr_t)bytes, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };

	return process_vm_writev(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}
