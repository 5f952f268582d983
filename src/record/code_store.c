#include "record/code_store.h"

#include "arch/disassembly.h"
#include "profile/line_map.h"
#include "symbols/jit_symbols.h"

typedef enum { SEEN_PIECE, SEEN_TARGET, SEEN_LABEL } SeenKind;

struct CodeStore {
	Symbolizer *symbolizer;
	GHashTable *seen; /* a key table of what has been read for the current profile */
};

static bool is_new(CodeStore *store, SeenKind kind, const Module *module, uint64_t address)
{
	uint32_t next = g_hash_table_size(store->seen);

	return key_table_intern(store->seen, (Key){ { kind, (uintptr_t)module, address } }, next) ==
	       next;
}

CodeStore *code_store_new(Symbolizer *symbolizer)
{
	CodeStore *store = g_new(CodeStore, 1);

	*store = (CodeStore){ symbolizer, key_table_new() };
	return store;
}

void code_store_free(CodeStore *store)
{
	if (!store)
		return;
	g_hash_table_unref(store->seen);
	g_free(store);
}

void code_store_forget(CodeStore *store)
{
	g_hash_table_remove_all(store->seen);
}

/* The addresses that the code may jump to or call, and that were not seen before. One is the code's
 * own start, whose label tells a part or a clone from its function. */
static GArray *new_targets(CodeStore *store, Module *module, const Code *code)
{
	GArray *targets = code_possible_targets(code);

	g_array_append_vals(targets, &code->address, 1);
	for (guint i = targets->len; i-- > 0;)
		if (!is_new(store, SEEN_TARGET, module, g_array_index(targets, uint64_t, i)))
			g_array_remove_index_fast(targets, i);
	return targets;
}

KeptCode *code_store_read(CodeStore *store, Module *module, uint64_t start, uint64_t end)
{
	/* The locations of an object in a plane are not at the addresses of its code. */
	if (!module->elf || module->plane || end == start || end - start > CODE_MAX_BYTES ||
	    !is_new(store, SEEN_PIECE, module, start))
		return NULL;
	GBytes *bytes = elf_file_image(module->elf, start, end - start);
	if (!bytes)
		return NULL;
	Code code = code_over(bytes, start);
	g_autoptr(GArray) targets = new_targets(store, module, &code);
	KeptCode *kept = g_new(KeptCode, 1);

	*kept = (KeptCode){ start, bytes,
		                symbolizer_outline(store->symbolizer, module, start, start + code.size,
		                                   targets) };
	GArray *labels = kept->outline->labels;
	for (guint i = labels->len; i-- > 0;)
		if (!is_new(store, SEEN_LABEL, module, g_array_index(labels, OutlineLabel, i).start))
			g_array_remove_index_fast(labels, i);
	return kept;
}

KeptCode *kept_code_of_generated(const JitFunction *function, uint64_t address)
{
	if (!function->code || g_bytes_get_size(function->code) > CODE_MAX_BYTES)
		return NULL;
	KeptCode kept = { address, g_bytes_ref(function->code), jit_function_outline(function) };

	return g_memdup2(&kept, sizeof kept);
}

void kept_code_free(KeptCode *code)
{
	if (!code)
		return;
	g_bytes_unref(code->bytes);
	outline_free(code->outline);
	g_free(code);
}

GBytes *kept_code_lines(const KeptCode *code, const uint32_t *files)
{
	const Outline *outline = code->outline;
	g_autoptr(LineMap) map = line_map_new();

	for (guint i = 0; i < outline->calls->len; i++) {
		const OutlineCall *found = &g_array_index(outline->calls, OutlineCall, i);
		LineCall call = { found->caller,
			              files[found->file],
			              found->line,
			              outline->names->pdata[found->name],
			              files[found->declared_file],
			              found->declared_line };
		g_array_append_val(map->calls, call);
	}
	for (guint i = 0; i < outline->spans->len; i++) {
		const OutlineSpan *found = &g_array_index(outline->spans, OutlineSpan, i);
		LineSpan span = { found->size, found->call, files[found->file], found->line };
		g_array_append_val(map->spans, span);
	}
	return map->spans->len > 0 ? line_map_encode(map) : NULL;
}

void kept_code_add(const KeptCode *code, Profile *profile, uint32_t function, uint32_t module,
                   GBytes *lines)
{
	const Outline *outline = code->outline;
	ProfileCode piece = { function, code->address, code->bytes, lines, module };

	/* Damaged DWARF must not make a file that readers refuse. */
	if (!line_map_is_valid(profile, &piece))
		piece.lines = NULL;
	profile_add_code(profile, &piece);
	for (guint i = 0; i < outline->labels->len; i++) {
		const OutlineLabel *found = &g_array_index(outline->labels, OutlineLabel, i);
		ProfileLabel label = { found->start, (uint32_t)MIN(found->end - found->start, UINT32_MAX),
			                   module, outline->names->pdata[found->name],
			                   outline->names->pdata[found->suffix] };
		profile_append(profile, TABLE_LABELS, &label, 1);
	}
}
