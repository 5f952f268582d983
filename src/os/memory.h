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

/* 0 if it cannot be read. */
static inline uint64_t memory_read_word(pid_t tid, uint64_t address)
{
	uint64_t word = 0;

	return memory_read_all(tid, address, &word, sizeof word) ? word : 0;
}

/* Only where the process itself may write. */
static inline bool memory_write_all(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
	struct iovec local = { (void *)(uintptr_t)bytes, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };

	return process_vm_writev(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}
