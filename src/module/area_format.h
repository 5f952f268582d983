/* An area is an anonymous, executable mapping that cgattach adds to a target for its probes. It
 * describes itself, so that any later cgattach can unwind through it and take it out again.
 * Offsets count from its start, and addresses are the target's own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define AREA_MAGIC "cgattach probes" /* with its NUL, it fills `magic` */

enum { AREA_VERSION = 1, PATCH_BYTES_MAX = 5 };

typedef struct {
	uint64_t start, size;
} AreaExtent;

typedef struct {
	char magic[16];
	uint32_t version;
	uint32_t size;    /* whole pages; another area may follow in the same mapping */
	uint64_t address; /* of this header */
	uint64_t serial;  /* random: areas with the same one have the same contents */
	uint64_t owner;   /* the serial of the agent's area that this one belongs to, or is */

	/* An area of stubs has these; both lists are sorted. */
	uint32_t mark_offset, mark_count;
	uint32_t patch_offset, patch_count;

	/* The agent's area has these: an ELF file that runs where it lies, and its data. Further
	 * mappings of the same files as that data belong to the area too. */
	uint32_t image_offset, image_size;
	AreaExtent data[2]; /* an area of stubs may have some too */
} AreaHeader;

typedef enum {
	MARK_COPY,   /* the start of a copied instruction: the thread could as well be at `original` */
	MARK_DETOUR, /* the rest of the code that stands for that instruction */
	MARK_HOOK,   /* the probe's own work, which runs before it */
} MarkKind;

/* Holds for the code from its offset to the next mark's. */
typedef struct {
	uint64_t original; /* the instruction that the thread is about to run, */
	uint32_t offset;
	uint16_t depth; /* with SP this much lower than there, and callee-saved registers the same */
	uint16_t kind;
} AreaMark;

/* The mark that holds for an offset, or NULL. */
static inline const AreaMark *area_marks_find(const AreaMark *marks, size_t count, uint64_t offset)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (marks[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 ? &marks[low - 1] : NULL;
}

/* A jump that was written over a module's code. */
typedef struct {
	uint64_t address;
	uint64_t original; /* where a thread at `address` really is; another place for an island */
	uint32_t group;    /* the patches of one group go in and out together */
	uint8_t size;
	uint8_t before[PATCH_BYTES_MAX], after[PATCH_BYTES_MAX];
	uint8_t goes_last; /* lets the target unwind stubs, so it stays while a thread is in one */
} AreaPatch;
