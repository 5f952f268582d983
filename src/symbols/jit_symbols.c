#include "symbols/jit_symbols.h"

#include "module/address_search.h"
#include "symbols/base/demangle_jvm.h"

/* What follows V8's kind of code and its mark for the tier, or NULL if this is not V8's. */
static char *skip_v8_tier(char *name)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
		                                 "Eval:", "Script:",      "InterpretedFunction:" };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!g_str_has_prefix(name, kinds[i]))
			continue;
		char *mark = name + strlen(kinds[i]);
		bool replaces_on_stack = g_str_has_prefix(mark, "o+") || g_str_has_prefix(mark, "o*");

		return mark + replaces_on_stack + strspn(mark + replaces_on_stack, "~^+*'?");
	}
	return NULL;
}

/* Cuts ":NUMBER" off the end of `text`. 0 if it is not there. */
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');
	guint64 number = 0;

	if (colon && g_ascii_string_to_unsigned(colon + 1, 10, 1, INT32_MAX, &number, NULL))
		*colon = '\0';
	return (uint32_t)number;
}

/* An ES module goes by its URL, which becomes its path in place. */
static char *script_path(char *script)
{
	if (!g_str_has_prefix(script, "file://"))
		return script;
	script += strlen("file://");
	g_autofree char *path = g_uri_unescape_segment(script, script + strcspn(script, "?#"), NULL);

	return path ? memcpy(script, path, strlen(path) + 1) : script;
}

/* "FUNCTION SCRIPT:LINE:COLUMN", where both the function and the script may have spaces. */
static SymbolFrame v8_frame(char *text)
{
	char *space = strstr(text, " file://");

	space = space ? space : strstr(text, " /");
	space = space ? space : strrchr(text, ' ');
	uint32_t last = space ? cut_number(space) : 0;
	SymbolFrame frame = { 0 };
	if (last > 0) {
		uint32_t line = cut_number(space);
		char *script = script_path(space + 1);
		*space = '\0';
		frame.declared_file = *script ? script : NULL;
		frame.declared_line = *script ? (line > 0 ? line : last) : 0;
		frame.declared_column = *script && line > 0 ? last : 0;
	}
	frame.function = *text ? text : "(anonymous)";
	return frame;
}

SymbolFrame jit_name_frame(char *name)
{
	char *script_function = skip_v8_tier(name);

	return script_function ? v8_frame(script_function) : (SymbolFrame){ .function = name };
}

char *jit_function_name(const JitFunction *function)
{
	char *method = demangle_jvm(function->name);

	return method ? method : g_strdup(function->name);
}

char *jit_function_place(const JitFunction *function, uint64_t address, SymbolFrame *frame)
{
	const JitLine *line = address_search_last(function->lines, address);
	char *file = line ? g_strdup(line->file) : NULL;

	frame->file = file ? script_path(file) : NULL;
	frame->line = file ? line->line : 0;
	return file;
}

Outline *jit_function_outline(const JitFunction *function)
{
	GArray *lines = function->lines;
	Outline *outline = outline_new();

	for (uint64_t at = function->start, end = 0; lines->len > 0 && at < function->end; at = end) {
		size_t next = address_search_count(lines, at);
		SymbolFrame frame = { 0 };
		g_autofree char *file G_GNUC_UNUSED = jit_function_place(function, at, &frame);

		end = next < lines->len ? g_array_index(lines, JitLine, next).start : function->end;
		outline_add_span(outline, (uint32_t)(end - at), &frame, 1);
	}
	return outline;
}
