/* The bytes of the DWARF sections that names and lines come from. */
#pragma once

#include "module/elf_file.h"

typedef enum {
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_STR_OFFSETS,
	SECTION_LINE,
	SECTION_LINE_STR,
	SECTION_ADDR,
	SECTION_RNGLISTS,
	SECTION_RANGES,
	SECTION_COUNT,
} SectionKind;

typedef struct {
	GBytes *bytes[SECTION_COUNT]; /* decompressed; NULL where absent */
	bool split;                   /* these are the .dwo sections */
} Sections;

const char *section_name(SectionKind kind, bool split);

/* False, with nothing to clear, if a section is there but cannot be read. */
bool sections_load(Sections *sections, const ElfFile *file, bool split);

/* Cuts one unit's sections out of a .dwp package, given its .debug_cu_index. False, with nothing to
 * clear, if the package has no such unit. */
bool sections_from_package(Sections *sections, const Sections *package, GBytes *index,
                           uint64_t unit_id);
void sections_clear(Sections *sections);
