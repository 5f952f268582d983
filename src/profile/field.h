/* The description of one field of a profile's table, and access to an entry through it. */
#pragma once

#include <stddef.h>

#include "profile/tables.h"

/* A member's C type, which decides its SQL type. Integers come first, and pointers last. */
typedef enum {
	FIELD_UINT8, /* also bool */
	FIELD_UINT32,
	FIELD_INT32,
	FIELD_INT64, /* also uint64_t, since SQLite's integers are signed */
	FIELD_EVENT, /* a Metric, which is saved as its event's code */
	FIELD_DOUBLE,
	FIELD_STRING, /* from profile_string() */
	FIELD_BYTES,  /* a reference to GBytes, or NULL; it is saved compressed */
	FIELD_BINS,   /* a GArray of ProfileBin that the entry owns, or NULL */
} FieldType;

/* What a field becomes in a merged profile, where entries with equal keys are one. */
typedef enum {
	MERGE_NONE, /* 0, unless code in merge/ sets it */
	MERGE_KEY,
	MERGE_FIRST,       /* only the rules after this one look at later entries */
	MERGE_SUM,         /* which stops at the end of the field's range */
	MERGE_FIRST_KNOWN, /* the first value that is not 0 or "" */
	MERGE_AND_OTHERS,  /* the first string, marked if the others differ from it */
	MERGE_MIN,
	MERGE_MAX,
	MERGE_ANY_BITS,
	MERGE_COMMON_BITS,
} MergeRule;

typedef struct {
	const char *name; /* of its column */
	size_t offset;    /* in the entry */
	FieldType type;
	int64_t min, max; /* a file with a number outside this range is damaged */
	TableId target;   /* unless 0, it is an id in this table, whose length replaces `max` */
	MergeRule merge;
	int64_t tracks;   /* unless 0, it is 0 in a profile that has none of these TRACKS_ bits */
	bool is_optional; /* a file may lack the column, which then reads as 0 or "" */
} SchemaField;

/* A field of an entry, as an lvalue. The entry of counters and of properties is the Profile. */
#define FIELD_AT(type, field, entry) (*(type *)((uintptr_t)(entry) + (field)->offset))

/* These two are for the types up to FIELD_EVENT. */
static inline int64_t field_get(const SchemaField *field, const void *entry)
{
	if (field->type == FIELD_INT64)
		return FIELD_AT(int64_t, field, entry);
	if (field->type == FIELD_INT32)
		return FIELD_AT(int32_t, field, entry);
	return field->type == FIELD_UINT8 ? FIELD_AT(uint8_t, field, entry)
	                                  : FIELD_AT(uint32_t, field, entry);
}

static inline void field_set(const SchemaField *field, void *entry, int64_t value)
{
	if (field->type == FIELD_INT64)
		FIELD_AT(int64_t, field, entry) = value;
	else if (field->type == FIELD_UINT8)
		FIELD_AT(uint8_t, field, entry) = (uint8_t)value;
	else
		FIELD_AT(uint32_t, field, entry) = (uint32_t)value;
}
