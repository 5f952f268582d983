#include "harnesses.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
	const char *name;
	Harness *run;
} harnesses[] = {
	{ "elf", fuzz_elf },
	{ "dwarf", fuzz_dwarf },
	{ "code", fuzz_code },
	{ "compiled_code", fuzz_compiled },
	{ "finisher", fuzz_finisher },
	{ "memory", fuzz_memory },
	{ "julia", fuzz_julia },
	{ "gc", fuzz_gc },
	{ "go", fuzz_go },
	{ "shm", fuzz_shm },
	{ "bpf", fuzz_bpf },
	{ "timer", fuzz_timer },
	{ "messages", fuzz_messages },
	{ "proc", fuzz_proc },
	{ "perf_map", fuzz_perf_map },
	{ "python_frames", fuzz_python_frames },
	{ "python_threads", fuzz_python_threads },
	{ "python_copies", fuzz_python_copies },
	{ "jitdump", fuzz_jitdump },
	{ "kallsyms", fuzz_kallsyms },
	{ "source", fuzz_source },
	{ "names", fuzz_names },
	{ "options", fuzz_options },
	{ "transcript", fuzz_transcript },
	{ "profile", fuzz_profile },
	{ "cells", fuzz_cells },
	{ "instructions", fuzz_instructions },
};

static Harness *chosen;

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
	g_unsetenv("DEBUGINFOD_URLS");
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	for (size_t i = 0; i < G_N_ELEMENTS(harnesses); i++)
		if (g_strcmp0(g_getenv("CGATTACH_HARNESS"), harnesses[i].name) == 0)
			chosen = harnesses[i].run;
	if (!chosen) {
		fputs("CGATTACH_HARNESS names no harness\n", stderr);
		exit(2);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	chosen(byte_reader_over(bytes, size));
	return 0;
}

ByteReader input_take_until(ByteReader *input, const char *separator)
{
	const uint8_t *found = memmem(input->at, byte_reader_left(input), separator, strlen(separator));
	ByteReader part =
	    byte_reader_take(input, found ? (size_t)(found - input->at) : byte_reader_left(input));

	byte_reader_take(input, found ? strlen(separator) : 0);
	return part;
}

char *input_text(ByteReader input)
{
	const char *text = (const char *)input.at;

	/* With no room to spare, so that reading past its end is caught. */
	return g_strndup(text, strnlen(text, byte_reader_left(&input)));
}

void input_save(ByteReader input, const char *path)
{
	g_assert_true(g_file_set_contents_full(path, (const char *)input.at,
	                                       (gssize)byte_reader_left(&input),
	                                       G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}
