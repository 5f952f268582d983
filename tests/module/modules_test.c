/* Which file a mapping of this process is taken for. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "module/maps.h"

enum { PAGE = 4096 };

static void map_over(void *page, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	g_assert_true(mmap(page, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == page);
	close(fd);
}

/* As when an exec or a dlclose comes between the reading of the mappings and that of a header. */
static void test_a_file_is_not_taken_for_the_one_that_replaced_it(void)
{
	static const char first[] = "/bin/sh", second[] = "/bin/ls";
	void *page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ModuleSet *set = module_set_new(NULL);
	ElfFile *wanted = elf_file_open(first);
	g_autofree char *text = NULL;
	size_t index = 0;

	map_over(page, first);
	g_assert_true(g_file_get_contents("/proc/self/maps", &text, NULL, NULL));
	g_autoptr(GArray) lines = maps_parse(text);
	while (g_array_index(lines, MapsLine, index).start != (uintptr_t)page)
		index++;

	map_over(page, second);
	g_assert_null(module_set_resolve(set, getpid(), lines, index)->elf);
	map_over(page, first);
	g_assert_cmpuint(module_set_resolve(set, getpid(), lines, index)->elf->identity.st_ino, ==,
	                 wanted->identity.st_ino);
	elf_file_free(wanted);
	module_set_free(set);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/modules/replaced", test_a_file_is_not_taken_for_the_one_that_replaced_it);
	return g_test_run();
}
