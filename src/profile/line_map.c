#include "profile/line_map.h"

#include <string.h>

enum { DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS };

/* Far above what compilers make. They bound the work that a small file can cause. */
enum { CALLS_MAX = 1 << 20, DEPTH_MAX = 1024 };

LineMap *line_map_new(void)
{
	LineMap *map = g_new(LineMap, 1);

	map->calls = g_array_new(FALSE, FALSE, sizeof(LineCall));
	map->spans = g_array_new(FALSE, FALSE, sizeof(LineSpan));
	return map;
}

void line_map_free(LineMap *map)
{
	if (!map)
		return;
	g_array_unref(map->calls);
	g_array_unref(map->spans);
	g_free(map);
}

static void put_number(GString *bytes, uint32_t number)
{
	for (; number >= MORE_DIGITS; number >>= DIGIT_BITS)
		g_string_append_c(bytes, (char)(number | MORE_DIGITS));
	g_string_append_c(bytes, (char)number);
}

/* Small differences of either sign become small numbers. */
static void put_difference(GString *bytes, uint32_t from, uint32_t to)
{
	uint32_t difference = to - from;

	put_number(bytes, difference << 1 ^ -(difference >> 31));
}

GBytes *line_map_encode(const LineMap *map)
{
	GString *bytes = g_string_new(NULL);
	LineSpan last = { 0 };

	put_number(bytes, map->calls->len);
	for (guint i = 0; i < map->calls->len; i++) {
		const LineCall *call = &g_array_index(map->calls, LineCall, i);
		put_number(bytes, call->caller);
		put_number(bytes, call->file);
		put_number(bytes, call->line);
		g_string_append_len(bytes, call->name, (gssize)strlen(call->name) + 1);
		put_number(bytes, call->declared_file);
		put_number(bytes, call->declared_line);
	}
	for (guint i = 0; i < map->spans->len; i++) {
		const LineSpan *span = &g_array_index(map->spans, LineSpan, i);
		put_number(bytes, span->size);
		put_difference(bytes, last.call, span->call);
		put_number(bytes, span->file);
		put_difference(bytes, last.line, span->line);
		last = *span;
	}
	return g_string_free_to_bytes(bytes);
}

typedef struct {
	const uint8_t *at;
	size_t left;
	bool valid;
} Decoder;

static uint32_t take_number(Decoder *decoder, uint64_t max)
{
	uint64_t number = 0;

	for (unsigned shift = 0; decoder->left > 0 && shift < 32; shift += DIGIT_BITS) {
		uint8_t digit = *decoder->at++;
		decoder->left--;
		number |= (uint64_t)(digit % MORE_DIGITS) << shift;
		if (digit < MORE_DIGITS && number <= max)
			return (uint32_t)number;
		if (digit < MORE_DIGITS)
			break;
	}
	decoder->valid = false;
	return 0;
}

static uint32_t take_difference(Decoder *decoder, uint32_t from)
{
	uint32_t number = take_number(decoder, UINT32_MAX);

	return from + (number >> 1 ^ -(number & 1));
}

static const char *take_string(Decoder *decoder)
{
	const char *string = (const char *)decoder->at;
	size_t size = decoder->left > 0 ? strnlen(string, decoder->left) + 1 : 1;

	decoder->valid &= size <= decoder->left;
	if (!decoder->valid)
		return "";
	decoder->at += size;
	decoder->left -= size;
	return string;
}

static void take_calls(Decoder *decoder, uint32_t last_file, GArray *calls)
{
	uint32_t count = take_number(decoder, MIN(decoder->left, CALLS_MAX));
	g_autofree uint32_t *depths = g_new0(uint32_t, count + 1);

	while (decoder->valid && calls->len < count) {
		LineCall call = { .caller = take_number(decoder, calls->len) };
		call.file = take_number(decoder, last_file);
		call.line = take_number(decoder, UINT32_MAX);
		call.name = take_string(decoder);
		call.declared_file = take_number(decoder, last_file);
		call.declared_line = take_number(decoder, UINT32_MAX);
		g_array_append_val(calls, call);
		depths[calls->len] = depths[call.caller] + 1;
		decoder->valid &= depths[calls->len] <= DEPTH_MAX;
	}
}

LineMap *line_map_decode(const Profile *profile, const ProfileCode *code)
{
	g_autoptr(LineMap) map = line_map_new();
	if (!code->lines)
		return g_steal_pointer(&map);
	Decoder decoder = { g_bytes_get_data(code->lines, NULL), g_bytes_get_size(code->lines), true };
	size_t uncovered = g_bytes_get_size(code->bytes);

	take_calls(&decoder, profile->files->len - 1, map->calls);
	for (LineSpan span = { 0 }; decoder.valid && decoder.left > 0; uncovered -= span.size) {
		span.size = take_number(&decoder, uncovered);
		span.call = take_difference(&decoder, span.call);
		span.file = take_number(&decoder, profile->files->len - 1);
		span.line = take_difference(&decoder, span.line);
		decoder.valid &= span.size > 0 && span.call <= map->calls->len;
		g_array_append_val(map->spans, span);
	}
	return decoder.valid ? g_steal_pointer(&map) : NULL;
}

bool line_map_is_valid(const Profile *profile, const ProfileCode *code)
{
	g_autoptr(LineMap) map = line_map_decode(profile, code);

	return map != NULL;
}
