#include "symbols/base/outline.h"

static uint32_t intern(GPtrArray *strings, GHashTable *numbers, const char *string)
{
	if (!string || !*string)
		return 0;
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, string));

	if (number == 0) {
		number = strings->len;
		g_ptr_array_add(strings, g_strdup(string));
		g_hash_table_insert(numbers, strings->pdata[number], GUINT_TO_POINTER(number));
	}
	return number;
}

static uint32_t name_number(Outline *outline, const char *name)
{
	return intern(outline->names, outline->name_numbers, name);
}

static uint32_t file_number(Outline *outline, const char *path)
{
	return intern(outline->files, outline->file_numbers, path);
}

static guint call_hash(const void *key)
{
	const OutlineCall *call = key;

	return (call->caller * 8191 + call->line) * 127 + call->name;
}

static gboolean call_equal(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(OutlineCall)) == 0;
}

static uint32_t call_number(Outline *outline, const OutlineCall *call)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(outline->call_numbers, call));

	if (number == 0) {
		number = g_array_append_vals(outline->calls, call, 1)->len;
		g_hash_table_insert(outline->call_numbers, g_memdup2(call, sizeof *call),
		                    GUINT_TO_POINTER(number));
	}
	return number;
}

Outline *outline_new(void)
{
	Outline *outline = g_new0(Outline, 1);

	outline->names = g_ptr_array_new_with_free_func(g_free);
	outline->files = g_ptr_array_new_with_free_func(g_free);
	outline->calls = g_array_new(FALSE, FALSE, sizeof(OutlineCall));
	outline->spans = g_array_new(FALSE, FALSE, sizeof(OutlineSpan));
	outline->labels = g_array_new(FALSE, FALSE, sizeof(OutlineLabel));
	outline->name_numbers = g_hash_table_new(g_str_hash, g_str_equal);
	outline->file_numbers = g_hash_table_new(g_str_hash, g_str_equal);
	outline->call_numbers = g_hash_table_new_full(call_hash, call_equal, g_free, NULL);
	g_ptr_array_add(outline->names, g_strdup(""));
	g_ptr_array_add(outline->files, g_strdup(""));
	return outline;
}

void outline_free(Outline *outline)
{
	if (!outline)
		return;
	g_hash_table_unref(outline->name_numbers);
	g_hash_table_unref(outline->file_numbers);
	g_hash_table_unref(outline->call_numbers);
	g_ptr_array_unref(outline->names);
	g_ptr_array_unref(outline->files);
	g_array_unref(outline->calls);
	g_array_unref(outline->spans);
	g_array_unref(outline->labels);
	g_free(outline);
}

void outline_add_span(Outline *outline, uint32_t size, const SymbolFrame *frames, uint32_t count)
{
	GArray *spans = outline->spans;
	OutlineSpan span = { size, 0, file_number(outline, frames[0].file), frames[0].line };
	OutlineSpan *last = spans->len > 0 ? &g_array_index(spans, OutlineSpan, spans->len - 1) : NULL;

	for (uint32_t i = count - 1; i > 0; i--) {
		OutlineCall call = { .caller = span.call, .line = frames[i].line };
		call.file = file_number(outline, frames[i].file);
		call.name = name_number(outline, frames[i - 1].function);
		call.declared_file = file_number(outline, frames[i - 1].declared_file);
		call.declared_line = frames[i - 1].declared_line;
		span.call = call_number(outline, &call);
	}
	if (last && last->call == span.call && last->file == span.file && last->line == span.line)
		last->size += size;
	else
		g_array_append_val(spans, span);
}

void outline_add_label(Outline *outline, uint64_t start, uint64_t end, const char *name,
                       const char *suffix)
{
	OutlineLabel label = { .start = start, .end = end, .name = name_number(outline, name) };

	label.suffix = name_number(outline, suffix);
	g_array_append_val(outline->labels, label);
}

void outline_get_frames(const Outline *outline, const OutlineSpan *span, GArray *frames)
{
	SymbolFrame frame = { "", .file = outline->files->pdata[span->file], .line = span->line };

	g_array_set_size(frames, 0);
	for (uint32_t number = span->call; number > 0;) {
		const OutlineCall *call = &g_array_index(outline->calls, OutlineCall, number - 1);

		frame.function = outline->names->pdata[call->name];
		frame.declared_file = outline->files->pdata[call->declared_file];
		frame.declared_line = call->declared_line;
		g_array_append_val(frames, frame);
		frame = (SymbolFrame){ "", .file = outline->files->pdata[call->file], .line = call->line };
		number = call->caller;
	}
	g_array_append_val(frames, frame);
}

bool outline_is_sound(const Outline *outline)
{
	guint names = outline->names->len, files = outline->files->len;
	bool sound = true;

	for (guint i = 0; i < outline->calls->len; i++) {
		const OutlineCall *call = &g_array_index(outline->calls, OutlineCall, i);
		sound &= call->caller <= i && call->name < names && call->file < files &&
		         call->declared_file < files;
	}
	for (guint i = 0; i < outline->spans->len; i++) {
		const OutlineSpan *span = &g_array_index(outline->spans, OutlineSpan, i);
		sound &= span->size > 0 && span->call <= outline->calls->len && span->file < files;
	}
	for (guint i = 0; i < outline->labels->len; i++) {
		const OutlineLabel *label = &g_array_index(outline->labels, OutlineLabel, i);
		sound &= label->name < names && label->suffix < names;
	}
	return sound;
}
