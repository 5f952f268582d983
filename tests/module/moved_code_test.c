/* Whether this program's code is found once its mapping is made to look anonymous. */
#include <unistd.h>

#include "module/address_search.h"
#include "module/moved_code.h"

static uint64_t variable = 1;

/* While mremap replaces a mapping, a list of the mappings can be without it. */
static void test_a_file_whose_data_is_missing_from_the_list(void)
{
	uint64_t code = (uintptr_t)test_a_file_whose_data_is_missing_from_the_list;
	g_autofree char *text = maps_text(getpid());
	g_autoptr(GArray) lines = maps_parse(text);
	g_autoptr(GArray) executable = g_array_new(FALSE, FALSE, sizeof(ExecutableLine));
	g_autoptr(GPtrArray) areas = g_ptr_array_new();
	const MapsLine *data = address_search_range(lines, (uintptr_t)&variable);
	MapsLine anonymous = *(const MapsLine *)address_search_range(lines, code);
	ExecutableLine line = { &anonymous, NULL, 0 };
	uint64_t inode = data->inode;

	for (guint i = lines->len; i-- > 0;)
		if (g_array_index(lines, MapsLine, i).inode == inode)
			g_array_remove_index(lines, i);
	anonymous.inode = anonymous.offset = 0;
	g_array_append_val(executable, line);
	MapsReading reading = { module_set_new(NULL), getpid(), lines, executable, areas, NULL };
	MovedCode *moved = moved_code_new(NULL);
	g_autoptr(GArray) pieces = moved_code_update(moved, &reading);
	const CopyPiece *piece = address_search_range(pieces, code);

	g_assert_nonnull(piece);
	g_assert_cmpuint(piece->code.inode, ==, inode);
	moved_code_unref(moved);
	module_set_free(reading.modules);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/moved_code/data_missing", test_a_file_whose_data_is_missing_from_the_list);
	return g_test_run();
}
