/* Prints the offsets that cgattach takes a CPython to have, in the order of PyLayout's members.
 *
 * usage: python_layout FILE */
#include <stdio.h>
#include <string.h>

#include "lang/python/layout.h"

int main(int argc, char **argv)
{
	g_autoptr(ElfFile) file = argc == 2 ? elf_file_open(argv[1]) : NULL;
	PyLayout layout;
	if (!file || py_layout_find(file, &layout) != PY_BUILD_KNOWN)
		return 1;

	for (size_t at = offsetof(PyLayout, runtime); at < sizeof layout; at += sizeof(uint32_t)) {
		uint32_t offset = 0;

		memcpy(&offset, (const char *)&layout + at, sizeof offset);
		printf("%u\n", offset);
	}
	return 0;
}
