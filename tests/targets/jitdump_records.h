/* Writes the records of a jitdump file to a stream. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DUMP_LOAD, DUMP_MOVE, DUMP_LINES, DUMP_UNWINDING = 4, DUMP_OTHER_CLOCK = 1 };

typedef struct {
	uint64_t address;
	uint32_t line;
	const char *file;
} DumpLine;

static inline uint64_t dump_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t dump_pair(uint64_t first, uint64_t second)
{
	return first | second << 32;
}

static inline void dump_header(FILE *out, uint64_t flags)
{
	uint64_t words[] = { dump_pair(0x4a695444, 1), dump_pair(40, 62),
		                 dump_pair(0, (uint64_t)getpid()), dump_now(), flags };

	fwrite(words, sizeof words, 1, out);
}

static inline void dump_load(FILE *out, uint64_t time, uint64_t index, uint64_t address,
                             const void *code, size_t size, const char *name)
{
	uint64_t words[] = { dump_pair(DUMP_LOAD, 56 + strlen(name) + 1 + size),
		                 time,
		                 dump_pair((uint64_t)getpid(), 0),
		                 address,
		                 address,
		                 size,
		                 index };

	fwrite(words, sizeof words, 1, out);
	fwrite(name, strlen(name) + 1, 1, out);
	fwrite(code, size, 1, out);
}

static inline void dump_move(FILE *out, uint64_t time, uint64_t index, uint64_t from, uint64_t to,
                             size_t size)
{
	uint64_t words[] = {
		dump_pair(DUMP_MOVE, 64), time, dump_pair((uint64_t)getpid(), 0), to, from, to, size, index
	};

	fwrite(words, sizeof words, 1, out);
}

static inline void dump_lines(FILE *out, uint64_t address, const DumpLine *lines, size_t count)
{
	size_t size = 32;

	for (size_t i = 0; i < count; i++)
		size += 16 + strlen(lines[i].file) + 1;
	uint64_t words[] = { dump_pair(DUMP_LINES, size), dump_now(), address, count };

	fwrite(words, sizeof words, 1, out);
	for (size_t i = 0; i < count; i++) {
		fwrite((uint64_t[]){ lines[i].address, lines[i].line }, 16, 1, out);
		fwrite(lines[i].file, strlen(lines[i].file) + 1, 1, out);
	}
}

/* A table for a function of `size` bytes, from its call-frame instructions, laid out for perf. */
static inline void dump_unwinding(FILE *out, size_t size, const char *instructions, size_t length)
{
	static const char cie[24] = "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1";
	static const char header[20] = "\1\x1b\3\x3b";
	uint32_t fde[] = { 13 + (uint32_t)length, sizeof cie + 4,
		               -(uint32_t)((size + 7) / 8 * 8 + sizeof cie + 8), (uint32_t)size };
	size_t total = sizeof cie + sizeof fde + 1 + length + sizeof header;
	uint64_t words[] = { dump_pair(DUMP_UNWINDING, 40 + total), dump_now(), total, sizeof header,
		                 total };

	fwrite(words, sizeof words, 1, out);
	fwrite(cie, sizeof cie, 1, out);
	fwrite(fde, sizeof fde, 1, out);
	fputc(0, out);
	fwrite(instructions, length, 1, out);
	fwrite(header, sizeof header, 1, out);
}
