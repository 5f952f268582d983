#include "lang/python/objects.h"

#include "module/runtime/python_copy.h"

enum { STRING_MOST_CHARACTERS = 4096, BYTES_MOST = 16 << 20, TYPE_NAME_MOST = 32 };
enum { TYPE_IS_BYTES = 1 << 27, TYPE_IS_STRING = 1 << 28 }; /* in tp_flags */

bool py_type_is_named(PyReader *reader, uint64_t type, const char *name)
{
	char found[TYPE_NAME_MOST];
	size_t size = strlen(name) + 1;

	return size <= sizeof found &&
	       py_read(reader, py_read_word(reader, type + reader->layout->object.type_name), found,
	               size) &&
	       memcmp(found, name, size) == 0;
}

static bool has_type_flag(PyReader *reader, uint64_t object, uint64_t flag)
{
	uint64_t type = py_read_word(reader, object + reader->layout->object.type);

	return py_read_word(reader, type + reader->layout->object.type_flags) & flag;
}

char *py_encode_utf8(const uint8_t *characters, size_t length, size_t width)
{
	enum { ESCAPED_BYTES = 0xdc80 >> 7 }; /* the surrogates that stand for bytes from 0x80 on */
	GString *text = g_string_sized_new(length);

	for (size_t i = 0; i <= length; i++) {
		gunichar character = 0;

		memcpy(&character, characters + i * width, width);
		if ((character == 0) != (i == length))
			return g_string_free(text, TRUE);
		if (character >> 7 == ESCAPED_BYTES)
			g_string_append_c(text, (char)character);
		else if (character != 0)
			g_string_append_unichar(text, g_unichar_validate(character) ? character : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

char *py_read_string(PyReader *reader, uint64_t address, PySpan *characters)
{
	const PyLayout *layout = reader->layout;
	uint64_t length = py_read_word(reader, address + layout->object.length);
	uint64_t state =
	    py_read_word(reader, address + layout->string.state) >> layout->string.kind_bit;
	uint64_t width = state & PY_STRING_WIDTH_MASK;
	if (length > STRING_MOST_CHARACTERS || (width != 1 && width != 2 && width != 4) ||
	    !has_type_flag(reader, address, TYPE_IS_STRING))
		return NULL;
	PySpan span = { address + layout->string.compact_text, (uint32_t)((length + 1) * width) };
	g_autofree uint8_t *contents = g_malloc(span.size);

	if (!(state & PY_STRING_IS_COMPACT))
		span.address = py_read_word(reader, span.address);
	else if (state & PY_STRING_IS_ASCII)
		span.address = address + layout->string.ascii_text;
	if (characters)
		*characters = span;
	return py_read(reader, span.address, contents, span.size)
	           ? py_encode_utf8(contents, length, width)
	           : NULL;
}

GBytes *py_read_bytes(PyReader *reader, uint64_t address, PySpan *span)
{
	uint64_t size = py_read_word(reader, address + reader->layout->object.length);
	if (size > BYTES_MOST || !has_type_flag(reader, address, TYPE_IS_BYTES))
		return NULL;
	g_autofree uint8_t *contents = g_malloc(size);

	address += reader->layout->object.bytes;
	if (span)
		*span = (PySpan){ address, (uint32_t)size };
	if (!py_read(reader, address, contents, size))
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&contents), size);
}
