#include "os/memory_pieces.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, BYTES = 8 * PAGE, HOLE = 3 * PAGE, PIECES = 70, PIECE_MAX_BYTES = 600 };

static void test_each_piece_is_read_unless_it_touches_a_hole(void)
{
	uint8_t *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	static uint8_t copies[PIECES][PIECE_MAX_BYTES];
	MemoryPiece pieces[PIECES];

	for (size_t i = 0; i < BYTES; i++)
		memory[i] = (uint8_t)g_rand_int(random);
	mprotect(memory + HOLE, PAGE, PROT_NONE);
	for (int trial = 0; trial < 200; trial++) {
		for (size_t i = 0, at = 0; i < PIECES; i++) {
			at = (at + (size_t)g_rand_int_range(random, 0, 2000)) % (BYTES - PIECE_MAX_BYTES);
			pieces[i] =
			    (MemoryPiece){ (uintptr_t)memory + at, copies[i],
				               .size = (size_t)g_rand_int_range(random, 1, PIECE_MAX_BYTES) };
		}
		memory_read_pieces(getpid(), pieces, PIECES);
		for (size_t i = 0; i < PIECES; i++) {
			size_t at = pieces[i].address - (uintptr_t)memory;

			g_assert_cmpint(pieces[i].is_read, ==,
			                at + pieces[i].size <= HOLE || at >= HOLE + PAGE);
			g_assert_true(!pieces[i].is_read ||
			              memcmp(copies[i], memory + at, pieces[i].size) == 0);
		}
	}
	munmap(memory, BYTES);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/memory-pieces/holes", test_each_piece_is_read_unless_it_touches_a_hole);
	return g_test_run();
}
