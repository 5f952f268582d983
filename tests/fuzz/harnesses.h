/* A harness takes any bytes through the parsers of one kind of input. It may write files of fixed
 * names in the current directory; its input never names one to write, a process or a host. */
#pragma once

#include "module/byte_reader.h"

typedef void Harness(ByteReader input);

Harness fuzz_elf, fuzz_jitdump, fuzz_dwarf, fuzz_instructions, fuzz_compiled, fuzz_finisher;
Harness fuzz_memory, fuzz_shm, fuzz_code, fuzz_bpf, fuzz_timer, fuzz_messages, fuzz_gc;
Harness fuzz_proc, fuzz_perf_map, fuzz_kallsyms, fuzz_names, fuzz_options, fuzz_transcript;
Harness fuzz_julia, fuzz_go;
Harness fuzz_profile, fuzz_cells, fuzz_source;
Harness fuzz_python_frames, fuzz_python_threads, fuzz_python_copies;

/* libFuzzer's interface. $CGATTACH_HARNESS names the harness. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Splits off what comes before the next `separator`, or all that is left. */
ByteReader input_take_until(ByteReader *input, const char *separator);

/* Up to the first NUL. Free with g_free. */
char *input_text(ByteReader input);

void input_save(ByteReader input, const char *path);
