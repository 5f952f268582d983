/* Runs a harness without libFuzzer: CGATTACH_HARNESS=NAME replay FILE... */
#include <stdio.h>

#include "harnesses.h"

int main(int argc, char **argv)
{
	LLVMFuzzerInitialize(&argc, &argv);
	for (int i = 1; i < argc; i++) {
		g_autofree char *bytes = NULL;
		size_t size = 0;

		fprintf(stderr, "%s\n", argv[i]);
		g_assert_true(g_file_get_contents(argv[i], &bytes, &size, NULL));
		LLVMFuzzerTestOneInput((const uint8_t *)bytes, size);
	}
	return 0;
}
