#include "lang/python/dicts.h"

#include "lang/python/objects.h"

enum { ENTRIES_MOST = 1 << 16, PROBES_MOST = 64, SLOT_BITS_MOST = 24 };

/* In words after an object's header. */
enum { DICT_USED = 0, DICT_KEYS = 2, DICT_VALUES = 3, MODULE_DICT = 0 };

/* A PyDictKeysObject: a hash table of indices into an array of entries. An entry ends with its key
 * and its value, and begins with the key's hash unless all keys are strings. */
typedef struct {
	uint64_t indices, entries; /* addresses */
	uint64_t slots, count;
	size_t index_bytes, entry_bytes;
} Keys;

enum { HASHED_ENTRY_BYTES = 3 * WORD_BYTES, STRING_ENTRY_BYTES = 2 * WORD_BYTES };

/* The header of a plain object ends where that of a tuple has its length. */
static uint64_t read_member(PyReader *reader, uint64_t object, uint64_t index)
{
	return py_read_word(reader, object + reader->layout->object.length + index * WORD_BYTES);
}

/* Empty if they cannot be read. */
static Keys read_keys(PyReader *reader, uint64_t address)
{
	bool is_old = reader->layout->minor < 11;
	uint64_t header_bytes = (is_old ? 5 : 4) * (uint64_t)WORD_BYTES;
	uint64_t shape = py_read_word(reader, address + WORD_BYTES);
	bool has_hashes = is_old || (uint8_t)(shape >> 16) == 0;
	Keys keys = { .indices = address + header_bytes,
		          .slots = is_old ? shape : UINT64_C(1) << MIN((uint8_t)shape, SLOT_BITS_MOST + 1),
		          .count = py_read_word(reader, address + header_bytes - WORD_BYTES),
		          .entry_bytes = has_hashes ? HASHED_ENTRY_BYTES : STRING_ENTRY_BYTES };

	if (keys.slots > 1 << SLOT_BITS_MOST || keys.count > keys.slots)
		return (Keys){ 0 };
	keys.index_bytes = keys.slots <= UINT8_MAX ? 1 : keys.slots <= UINT16_MAX ? 2 : 4;
	keys.entries = keys.indices + keys.slots * keys.index_bytes;
	return keys;
}

static uint64_t entry_end(const Keys *keys, uint64_t index)
{
	return keys->entries + (index + 1) * keys->entry_bytes;
}

static bool is_string(PyReader *reader, uint64_t address, const char *text)
{
	if (py_read_word(reader, address + reader->layout->object.length) != strlen(text))
		return false;
	g_autofree char *found = py_read_string(reader, address, NULL);

	return g_strcmp0(found, text) == 0;
}

/* Instances of a class share their keys, and each has an array of `values`. Otherwise that is 0. */
static uint64_t read_value(PyReader *reader, const Keys *keys, uint64_t values, uint64_t index)
{
	return py_read_word(reader,
	                    values ? values + index * WORD_BYTES : entry_end(keys, index) - WORD_BYTES);
}

static uint64_t find_string(PyReader *reader, uint64_t address, uint64_t values, const char *key)
{
	Keys keys = read_keys(reader, address);

	for (uint64_t i = 0; i < MIN(keys.count, ENTRIES_MOST); i++)
		if (is_string(reader, py_read_word(reader, entry_end(&keys, i) - STRING_ENTRY_BYTES), key))
			return read_value(reader, &keys, values, i);
	return 0;
}

/* From 3.13 the array has a header. */
static uint64_t first_value(const PyReader *reader, uint64_t values)
{
	return values && reader->layout->minor >= 13 ? values + WORD_BYTES : values;
}

uint64_t py_dict_size(PyReader *reader, uint64_t dict)
{
	return read_member(reader, dict, DICT_USED);
}

void py_dict_visit(PyReader *reader, uint64_t dict, uint64_t most,
                   void (*visit)(void *context, uint64_t value), void *context)
{
	Keys keys = read_keys(reader, read_member(reader, dict, DICT_KEYS));
	uint64_t values = first_value(reader, read_member(reader, dict, DICT_VALUES));

	for (uint64_t i = 0; keys.count <= most && i < keys.count; i++)
		visit(context, read_value(reader, &keys, values, i));
}

uint64_t py_dict_find_string(PyReader *reader, uint64_t dict, const char *key)
{
	return find_string(reader, read_member(reader, dict, DICT_KEYS),
	                   first_value(reader, read_member(reader, dict, DICT_VALUES)), key);
}

/* Such an int is its own hash. The slots are tried in CPython's order. */
uint64_t py_dict_find_number(PyReader *reader, uint64_t dict, uint64_t key)
{
	enum { PERTURB_SHIFT = 5 };
	Keys keys = read_keys(reader, read_member(reader, dict, DICT_KEYS));
	uint64_t slot = key, perturb = key;

	for (int probe = 0; keys.entry_bytes == HASHED_ENTRY_BYTES && probe < PROBES_MOST; probe++) {
		uint64_t index = 0, unused = (UINT64_C(1) << 8 * keys.index_bytes) - 1;

		slot &= keys.slots - 1;
		if (!py_read(reader, keys.indices + slot * keys.index_bytes, &index, keys.index_bytes) ||
		    index == unused)
			break;
		if (index < keys.count &&
		    py_read_word(reader, entry_end(&keys, index) - HASHED_ENTRY_BYTES) == key)
			return py_read_word(reader, entry_end(&keys, index) - WORD_BYTES);
		perturb >>= PERTURB_SHIFT;
		slot = 5 * slot + perturb + 1;
	}
	return 0;
}

uint64_t py_module_dict(PyReader *reader, uint64_t module)
{
	return read_member(reader, module, MODULE_DICT);
}

/* Until 3.10 an instance points to its dictionary. Later it has none until one is asked for, only
 * the values: in an array that it points to from before its header, or from 3.13 after that. */
uint64_t py_instance_find(PyReader *reader, uint64_t instance, const char *name)
{
	enum { TYPE_DICT_OFFSET = 288, VALUES_TAG = 1 };
	const PyLayout *layout = reader->layout;
	uint64_t type = py_read_word(reader, instance + layout->object.type);
	uint64_t dict_at = layout->minor < 11
	                       ? instance + py_read_word(reader, type + TYPE_DICT_OFFSET)
	                       : instance - (layout->is_free_threaded ? 1 : 3) * (uint64_t)WORD_BYTES;
	uint64_t dict = py_read_word(reader, dict_at), values = instance + layout->object.length;

	if (layout->minor == 12 && dict & VALUES_TAG)
		values = dict + VALUES_TAG;
	else if (dict || layout->minor < 11 || layout->minor == 12)
		return py_dict_find_string(reader, dict, name);
	else if (layout->minor == 11)
		values = py_read_word(reader, dict_at - WORD_BYTES);
	return values ? find_string(reader, py_read_word(reader, type + layout->object.shared_keys),
	                            first_value(reader, values), name)
	              : 0;
}
