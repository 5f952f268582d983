/* One range of a process's memory that may hold a copy of a file's code, and which of its bytes
 * were seen to be the file's. */
#pragma once

#include "module/area.h"

/* A page of the range. */
typedef struct {
	uint16_t differs_from, differs_to; /* offsets; the bytes outside them are the file's */
	bool is_blank;                     /* all zero, as in a copy that has yet to be filled */
	bool is_due;                       /* for the next comparison */
	uint32_t head;                     /* a checksum of the file's first bytes for the page */
} CopyPage;

typedef struct {
	CodeMapping range; /* within one executable segment */
	CopyPage *pages;
	uint64_t page_count;
	uint64_t next_in_turn;
} CodeCopy;

/* Fewer equal bytes than this beside a difference may be chance, such as a common prologue. */
enum { COPY_MATCH_MIN_BYTES = 64 };

/* All of its pages are due. */
CodeCopy code_copy_new(CodeMapping range);
CodeCopy code_copy_duplicate(const CodeCopy *copy);
void code_copy_clear(CodeCopy *copy);

/* Makes the page that holds `address` due, if the range has it. */
void code_copy_mark(CodeCopy *copy, uint64_t address);

/* Compares the pages that are due or blank, and a few of the others in turn. The jumps of the
 * ProbeAreas in `areas` count as the bytes that they replaced. Returns whether anything changed. */
bool code_copy_compare(CodeCopy *copy, pid_t tid, const GPtrArray *areas);

/* A stretch that is the file's code, or else blank. */
typedef struct {
	CodeMapping code;
	bool is_blank;
} CopyPiece;

/* Appends the copy's CopyPieces, by address. */
void code_copy_list_pieces(const CodeCopy *copy, GArray *pieces);

/* The address of the only page that starts with these COPY_MATCH_MIN_BYTES, or 0. */
uint64_t code_copy_find_page(const CodeCopy *copy, const uint8_t *head);
