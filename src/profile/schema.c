#include "profile/schema.h"

#include <string.h>

const SchemaField *schema_find_field(TableId table, const char *name)
{
	EACH_FIELD(field, table)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

void schema_release(TableId table, void *entries, uint32_t count)
{
	EACH_FIELD(field, table)
		for (uint32_t i = 0; field->type >= FIELD_BYTES && i < count; i++) {
			void *entry = (char *)entries + i * schema_tables[table].entry_size;

			if (field->type == FIELD_BYTES)
				g_clear_pointer(&FIELD_AT(GBytes *, field, entry), g_bytes_unref);
			else
				g_clear_pointer(&FIELD_AT(GArray *, field, entry), g_array_unref);
		}
}
