/* Which bytes of a copy of this program's code are taken for the file's. */
#include <sys/mman.h>
#include <unistd.h>

#include "module/address_search.h"
#include "module/code_copy.h"

enum { PAGE = 4096, PAGES = 6, ROUNDS = 300, JUMP_BYTES = 5 };

typedef struct {
	Module module;
	GBytes *stored;
	uint8_t *mapping, *bytes; /* `bytes` start and end within a page */
	CodeMapping range;
	GPtrArray *areas;
	GRand *random;
} Fixture;

static void restore(const Fixture *fixture)
{
	memcpy(fixture->bytes, g_bytes_get_data(fixture->stored, NULL),
	       g_bytes_get_size(fixture->stored));
}

static void set_up(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
	ElfFile *file = fixture->module.elf = elf_file_open("/proc/self/exe");
	uint64_t linked = elf_file_section(file, ".text")->header.sh_addr / PAGE * PAGE + PAGE + 48;
	size_t size = (size_t)(PAGES - 1) * PAGE;

	fixture->stored = elf_file_image(file, linked, size);
	g_assert_cmpuint(g_bytes_get_size(fixture->stored), ==, size);
	fixture->mapping = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE,
	                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	fixture->bytes = fixture->mapping + linked % PAGE;
	uint64_t start = (uintptr_t)fixture->bytes;

	fixture->range = (CodeMapping){ start, start + size, start - linked, &fixture->module, 0 };
	fixture->areas = g_ptr_array_new();
	fixture->random = g_rand_new_with_seed(2);
	restore(fixture);
}

static void tear_down(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
	munmap(fixture->mapping, (size_t)PAGES * PAGE);
	g_rand_free(fixture->random);
	g_ptr_array_unref(fixture->areas);
	g_bytes_unref(fixture->stored);
	elf_file_free(fixture->module.elf);
}

static GArray *compare(const Fixture *fixture, CodeCopy *copy)
{
	GArray *pieces = g_array_new(FALSE, FALSE, sizeof(CopyPiece));

	code_copy_compare(copy, getpid(), fixture->areas);
	code_copy_list_pieces(copy, pieces);
	return pieces;
}

static void assert_is_whole(const Fixture *fixture, CodeCopy *copy, bool is_blank)
{
	g_autoptr(GArray) pieces = compare(fixture, copy);
	const CopyPiece *piece = &g_array_index(pieces, CopyPiece, 0);

	g_assert_cmpuint(pieces->len, ==, 1);
	g_assert_true(memcmp(&piece->code, &fixture->range, sizeof fixture->range) == 0);
	g_assert_true(piece->is_blank == is_blank);
}

/* No byte that differs is claimed, and every byte that is far from one is. */
static void test_rewritten_bytes_are_left_out(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
	int32_t size = (int32_t)g_bytes_get_size(fixture->stored);
	CodeCopy copy = code_copy_new(fixture->range);

	assert_is_whole(fixture, &copy, false);
	for (int round = 0; round < ROUNDS; round++) {
		int32_t from = g_rand_int_range(fixture->random, 0, size);
		int32_t length = g_rand_int_range(fixture->random, 1, round % 2 ? 20 : 2 * PAGE);
		int32_t to = MIN(size, from + length), margin = COPY_MATCH_MIN_BYTES + 16;

		for (int32_t i = from; i < to; i++) {
			fixture->bytes[i] ^= (uint8_t)g_rand_int_range(fixture->random, 1, 256);
			code_copy_mark(&copy, (uintptr_t)&fixture->bytes[i]);
		}
		g_autoptr(GArray) pieces = compare(fixture, &copy);

		for (int32_t i = 0; i < size; i++) {
			bool is_claimed = address_search_range(pieces, (uintptr_t)&fixture->bytes[i]);
			g_assert_true(is_claimed ? i < from || i >= to : i > from - margin && i < to + margin);
		}
		restore(fixture);
		assert_is_whole(fixture, &copy, false); /* pages that have just changed stay due */
	}
	code_copy_clear(&copy);
}

static void test_unmarked_change_is_found_in_turn(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
	CodeCopy copy = code_copy_new(fixture->range);
	bool is_found = false;

	assert_is_whole(fixture, &copy, false);
	fixture->bytes[g_bytes_get_size(fixture->stored) - 1] ^= 1;
	for (int i = 0; i < PAGES; i++)
		is_found |= code_copy_compare(&copy, getpid(), fixture->areas);
	g_assert_true(is_found);
	code_copy_clear(&copy);
}

static void test_jumps_count_as_what_they_replaced(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
	for (int round = 0; round < ROUNDS; round++) {
		/* Around the end of a page, and so of one reading once that page alone is due. */
		uint8_t *at = fixture->mapping +
		              (size_t)g_rand_int_range(fixture->random, 1, PAGES) * PAGE -
		              g_rand_int_range(fixture->random, 0, JUMP_BYTES + 1);
		AreaPatch patch = { (uintptr_t)at, .size = JUMP_BYTES };
		ProbeArea area = { .header.patch_count = 1, .patches = &patch };
		CodeCopy copy = code_copy_new(fixture->range);

		for (int i = 0; i < JUMP_BYTES; i++) {
			patch.before[i] = at[i];
			at[i] = patch.after[i] = (uint8_t)g_rand_int(fixture->random);
		}
		g_ptr_array_add(fixture->areas, &area);
		for (int i = 0; i < PAGES; i++)
			assert_is_whole(fixture, &copy, false);
		g_ptr_array_set_size(fixture->areas, 0);
		code_copy_clear(&copy);
		restore(fixture);
	}
}

static void test_blank_copy_is_watched(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
	CodeCopy copy = code_copy_new(fixture->range);

	memset(fixture->mapping, 0, (size_t)PAGES * PAGE);
	for (int i = 0; i < PAGES; i++)
		assert_is_whole(fixture, &copy, true);
	restore(fixture);
	assert_is_whole(fixture, &copy, false);
	code_copy_clear(&copy);
}

static void test_unreadable_copy_stays_as_it_was(Fixture *fixture, const void *data G_GNUC_UNUSED)
{
	CodeCopy seen = code_copy_new(fixture->range), unseen = code_copy_new(fixture->range);

	assert_is_whole(fixture, &seen, false);
	mprotect(fixture->mapping, (size_t)PAGES * PAGE, PROT_NONE);
	assert_is_whole(fixture, &seen, false);
	g_autoptr(GArray) pieces = compare(fixture, &unseen);

	g_assert_cmpuint(pieces->len, ==, 0);
	code_copy_clear(&seen);
	code_copy_clear(&unseen);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(Fixture *fixture, const void *data);
	} tests[] = {
		{ "/code_copy/rewritten", test_rewritten_bytes_are_left_out },
		{ "/code_copy/in_turn", test_unmarked_change_is_found_in_turn },
		{ "/code_copy/jumps", test_jumps_count_as_what_they_replaced },
		{ "/code_copy/blank", test_blank_copy_is_watched },
		{ "/code_copy/unreadable", test_unreadable_copy_stays_as_it_was },
	};

	g_test_init(&argc, &argv, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
		g_test_add(tests[i].name, Fixture, NULL, set_up, tests[i].run, tear_down);
	return g_test_run();
}
