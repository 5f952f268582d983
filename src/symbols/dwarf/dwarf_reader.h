/* Wraps libdwarf in plain structures, the same for its 2021 interface and its current one. Returned
 * strings live as long as the reader. */
#pragma once

#include "symbols/dwarf/sections.h"

typedef enum {
	VALUE_ABSENT,
	VALUE_NUMBER, /* a constant, a flag or an offset into a section */
	VALUE_ADDRESS,
	VALUE_INDEX,         /* into the unit's table of addresses, or of range lists */
	VALUE_IN_SUPPLEMENT, /* the offset of an entry in the file that dwz made */
} ValueKind;

typedef struct {
	ValueKind kind;
	uint64_t number; /* 0 if absent */
} DieValue;

/* The attributes of a debugging information entry that names and lines depend on. */
typedef struct {
	uint64_t offset;
	unsigned tag;
	const char *name, *linkage_name, *comp_dir, *dwo_name;
	DieValue low_pc, high_pc, ranges;
	DieValue origin;    /* the abstract origin, the specification, or a call site's callee */
	DieValue return_pc; /* of a call site */
	DieValue decl_file, decl_line, call_file, call_line, external, artificial, type;
	DieValue language, stmt_list, addr_base, rnglists_base, split_ranges_base, dwo_id;
} Die;

typedef struct {
	uint64_t start;
	uint64_t end;
	unsigned version;
	unsigned offset_size;
	Die root; /* its dwo_id is filled in from a DWARF 5 header too */
} UnitHeader;

typedef struct DwarfReader DwarfReader;

/* `sections`, and `supplement` unless NULL, must outlive the reader. NULL if they are refused. */
DwarfReader *dwarf_reader_new(const Sections *sections, DwarfReader *supplement);
void dwarf_reader_free(DwarfReader *reader);

/* How many calls into libdwarf have failed so far. */
unsigned dwarf_reader_failures(const DwarfReader *reader);

/* False after the last unit. */
bool dwarf_reader_next_unit(DwarfReader *reader, UnitHeader *unit);

bool dwarf_reader_entry(DwarfReader *reader, uint64_t offset, Die *die);

/* Decoding attributes is the expensive part of a walk, so a visitor asks for them. */
typedef struct DieCursor DieCursor;
bool die_cursor_has_code(const DieCursor *cursor);
bool die_cursor_has(const DieCursor *cursor, uint16_t attribute);
void die_cursor_read(const DieCursor *cursor, Die *die);

/* `depth` is 0 for a child of the entry where the walk began. Returns whether to go inside. */
typedef bool DieVisitor(const DieCursor *cursor, uint64_t offset, unsigned tag, unsigned depth,
                        void *context);

/* Visits what lies within the entry at `offset`, parents before their children. */
void dwarf_reader_walk(DwarfReader *reader, uint64_t offset, DieVisitor *visit, void *context);

typedef struct {
	uint64_t address;
	uint32_t file;
	uint32_t line : 31;
	uint32_t ends_sequence : 1; /* left for the caller to set: libdwarf gets it wrong */
	uint32_t column;
} LineRow;

typedef struct {
	char *path; /* joined with its directory; NULL for a number that names no file */
	char *md5;  /* in hexadecimal, or NULL */
} LineFile;

/* Appends a unit's LineRows in program order, and its LineFiles by their numbers. The caller frees
 * their strings. */
void dwarf_reader_lines(DwarfReader *reader, uint64_t root_offset, GArray *rows, GArray *files);
