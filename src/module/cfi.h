/* The index of a module's call-frame information, from .eh_frame and .debug_frame.
 * It is built from the records themselves, so it needs no .eh_frame_hdr table. */
#pragma once

#include "module/byte_reader.h"
#include "module/elf_file.h"

/* What a group of functions has in common (a CIE). */
typedef struct {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	bool signal_frame; /* the caller was interrupted, rather than making a call */
	bool has_augmentation;
	uint8_t address_encoding, lsda_encoding;
	ByteReader instructions;
} CfiCommon;

#define CFI_LSDA_UNKNOWN UINT64_MAX

/* One range of code (an FDE), at link-time addresses. */
typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t lsda; /* its exception table; 0 if it has none, or CFI_LSDA_UNKNOWN */
	const CfiCommon *common;
	const uint8_t *instructions;
	size_t instructions_size;
} CfiRange;

typedef struct {
	GArray *ranges; /* CfiRange, by start */
	GArray *lsdas;  /* the uint64_t addresses of their exception tables, rising */
	uint16_t file_type;
	GPtrArray *commons;
	GPtrArray *sections; /* the bytes that ranges and commons point into */
} CfiIndex;

/* Never NULL; damaged records are left out. `debug_file` may be NULL. */
CfiIndex *cfi_index_new(const ElfFile *file, const ElfFile *debug_file);

/* Likewise, of a bare .eh_frame that lies at `address`. Takes over `bytes`. */
CfiIndex *cfi_index_of_eh_frame(GBytes *bytes, uint64_t address);
void cfi_index_free(CfiIndex *index);

/* NULL past the last range. */
const CfiRange *cfi_index_at(const CfiIndex *index, size_t position);

/* The range that holds `address`, or NULL. */
const CfiRange *cfi_index_find(const CfiIndex *index, uint64_t address);

/* The end of the last range at or below an `address` that is in none; 0 if there is none. */
uint64_t cfi_index_gap_start(const CfiIndex *index, uint64_t address);
