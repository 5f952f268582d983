/* The compilation units of one DWARF file. What is inside a unit is read when first needed. */
#pragma once

#include "symbols/dwarf/line_table.h"

typedef struct UnitList UnitList;
typedef struct CompileUnit CompileUnit;

struct CompileUnit {
	UnitHeader header;
	UnitList *list;
	CompileUnit *skeleton; /* has the addresses and lines: the unit itself, unless that is split */
	UnitList *split;       /* the .dwo file that holds a skeleton's entries, once found; owned */
	LineTable *lines;      /* use compile_unit_lines() */
	GArray *functions;     /* a range map to entry offsets; NULL until the unit is searched */
	CompileUnit *content;  /* the unit that those offsets are in; NULL if it is missing */
	bool content_searched;
};

struct UnitList {
	Sections sections;
	DwarfReader *reader;
	GArray *units;        /* CompileUnit, by offset */
	GArray *code;         /* a range map of the module's code; not owned */
	UnitList *supplement; /* not owned; may be NULL */
};

/* An entry, and the unit that it is in. */
typedef struct {
	CompileUnit *unit;
	uint64_t offset;
} DieRef;

/* For hash tables of DieRefs. */
guint die_ref_hash(const void *key);
gboolean die_ref_equal(const void *left, const void *right);

/* Takes over `sections`, also when it fails. NULL if they hold no usable DWARF. */
UnitList *unit_list_new(Sections *sections, GArray *code, UnitList *supplement);
void unit_list_free(UnitList *list);

/* Follows a reference made from within `unit`. The result's unit is NULL if it leads nowhere. */
DieRef compile_unit_follow(const CompileUnit *unit, DieValue reference);

LineTable *compile_unit_lines(CompileUnit *unit);

typedef enum {
	LANGUAGE_OTHER,
	LANGUAGE_C,
	LANGUAGE_CXX,
	LANGUAGE_D,
	LANGUAGE_JULIA,
	LANGUAGE_ASSEMBLY
} SourceLanguage;

SourceLanguage compile_unit_language(const CompileUnit *unit);

/* Whether gcc wrote the unit when it linked. Its functions are then defined in other units. */
bool compile_unit_is_link_time(const CompileUnit *unit);
