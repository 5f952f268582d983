#include "os/memory_pieces.h"

#include <glib.h>

enum { PIECES_AT_ONCE = 32, GAP_MAX_BYTES = 1024 };

/* The kernel's cost is mostly for each range, so a piece that closely follows another joins that
 * one's range. Returns how many of the pieces were read, from the first on. */
static size_t read_at_once(pid_t tid, const MemoryPiece *pieces, size_t count)
{
	struct iovec local[2 * PIECES_AT_ONCE] = { 0 }, remote[PIECES_AT_ONCE] = { 0 };
	size_t ends[PIECES_AT_ONCE], locals = 0, remotes = 0, total = 0, done = 0;
	uint8_t unwanted[GAP_MAX_BYTES];
	if (count == 0) /* which tells gcc that the ranges are set */
		return 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t gap =
		    i > 0 ? pieces[i].address - pieces[i - 1].address - pieces[i - 1].size : UINT64_MAX;

		if (gap <= GAP_MAX_BYTES) {
			local[locals++] = (struct iovec){ unwanted, gap };
		} else {
			remote[remotes++] = (struct iovec){ (void *)(uintptr_t)pieces[i].address, 0 };
			gap = 0;
		}
		local[locals++] = (struct iovec){ pieces[i].buffer, pieces[i].size };
		remote[remotes - 1].iov_len += gap + pieces[i].size;
		ends[i] = total += gap + pieces[i].size;
	}
	ssize_t bytes = process_vm_readv(tid, local, locals, remote, remotes, 0);

	while (done < count && (ssize_t)ends[done] <= bytes)
		done++;
	return done;
}

void memory_read_pieces(pid_t tid, MemoryPiece *pieces, size_t count)
{
	for (size_t at = 0; at < count;) {
		size_t asked = count - at < PIECES_AT_ONCE ? count - at : PIECES_AT_ONCE;
		size_t done = read_at_once(tid, pieces + at, asked);

		for (size_t i = 0; i < asked && i <= done; i++)
			pieces[at++].is_read = i < done;
	}
}

bool memory_gather_words(pid_t tid, const uint64_t *addresses, uint64_t *words, size_t count)
{
	g_autofree MemoryPiece *pieces = g_new(MemoryPiece, count);

	for (size_t i = 0; i < count; i++)
		pieces[i] = (MemoryPiece){ addresses[i], &words[i], sizeof *words, false };
	memory_read_pieces(tid, pieces, count);
	for (size_t i = 0; i < count; i++)
		if (!pieces[i].is_read)
			return false;
	return true;
}
