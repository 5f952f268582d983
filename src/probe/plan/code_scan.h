/* What the branch-target scan has found in a module's code, and the questions that it answers. */
#pragma once

#include "arch/instruction.h"
#include "module/image.h"
#include "module/module.h"
#include "symbols/base/function_list.h"

/* Flags of a byte of code. */
enum {
	BYTE_COVERED = 1,       /* a symbol or an unwind range covers it */
	BYTE_STARTS = 2,        /* an instruction starts here */
	BYTE_FOREIGN = 4,       /* code outside its function leads here, or an exception does */
	BYTE_CALLED = 8,        /* a direct call leads here */
	BYTE_IN_TABLE = 16,     /* a switch's jump table leads here */
	BYTE_TAKEN = 32,        /* its address is in an operand or in data, or seems to be */
	BYTE_CALLS = 64,        /* a call or system call starts here */
	BYTE_RESTARTABLE = 128, /* the start of an rseq critical section, or of its abort handler */
};

typedef struct {
	uint64_t start, end;
} Extent;

static inline bool extent_has(Extent extent, uint64_t address)
{
	return address >= extent.start && address < extent.end;
}

enum {
	SCAN_TEXT_MAX_BYTES = 1 << 30,
	SCAN_SLACK_BYTES = 4096, /* how far beyond a function its padding is examined */
};

typedef struct {
	Module *module;
	FunctionList *functions; /* not owned */
	/* The module was compiled for signal handlers that throw, as Ada is. The unwinder would not get
	 * past a fault in a copied instruction. */
	bool throws_on_faults;
	bool has_text_relocations; /* the loader writes to the code */
	bool lacks_jump_tables;    /* the code has a switch whose targets are unknown */
	Image *image;              /* this and the next two are for the scan's own files */
	Extent text;
	uint8_t *bytes; /* the BYTE_ flags of each byte of `text` */
} CodeScan;

/* Nothing is marked yet; branch_targets_find() gives a full scan. */
CodeScan *code_scan_new(Module *module, FunctionList *functions);
void code_scan_free(CodeScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeScan, code_scan_free)

/* Adds BYTE_ flags. */
static inline void code_scan_mark(const CodeScan *scan, uint64_t address, uint8_t bits)
{
	if (extent_has(scan->text, address))
		scan->bytes[address - scan->text.start] |= bits;
}

/* BYTE_ flags; 0 outside the code. */
unsigned code_scan_flags(const CodeScan *scan, uint64_t address);

/* The file's bytes from `address` to beyond the end of any function there, or to the end of their
 * segment; empty if it is in none. */
Code code_scan_bytes(const CodeScan *scan, uint64_t address);

/* The best known symbol that covers `address`, or NULL. */
const ListedFunction *code_scan_symbol(const CodeScan *scan, uint64_t address);

/* Whether a jump to `address` leads to a fragment that was split off a function, such as f.cold,
 * rather than to another function. If so, sets `fragment`. */
bool code_scan_find_fragment(const CodeScan *scan, uint64_t address, Extent *fragment);

/* Whether a function without a symbol starts at `address`. Then sets `range`. */
bool code_scan_find_unnamed(const CodeScan *scan, uint64_t address, Extent *range);

/* Whether the code at `address` is seen to read the CPU's flags before it sets them. */
bool code_scan_reads_cpu_flags(const CodeScan *scan, uint64_t address);

/* Marks the landing pads that a range's exception tables name. False if they cannot be read. */
bool code_scan_add_landing_pads(CodeScan *scan, Extent range);
