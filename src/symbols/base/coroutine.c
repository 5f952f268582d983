#include "symbols/base/coroutine.h"

#include <glib.h>
#include <string.h>

#define FRAME_SUFFIX ".Frame"

const char *coroutine_part_label(const char *symbol, size_t *length)
{
	/* gcc's actor also runs for the first call and for destroy, so it does not count resumes. */
	static const char *const parts[][2] = {
		{ ".actor", COROUTINE_BODY },
		{ ".resume", "[coroutine resume]" },
		{ ".destroy", "[coroutine destroy]" },
		{ ".cleanup", "[coroutine destroy]" }, /* of a frame that is not on the heap */
		{ ".__await_suspend_wrapper__init", "[coroutine suspend]" },
		{ ".__await_suspend_wrapper__await", "[coroutine suspend]" },
		{ ".__await_suspend_wrapper__yield", "[coroutine suspend]" },
		{ ".__await_suspend_wrapper__final", "[coroutine suspend]" },
	};

	for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
			size_t size = strlen(parts[i][0]);
			if (strncmp(dot, parts[i][0], size) == 0 && (!dot[size] || dot[size] == '.')) {
				*length = (size_t)(dot - symbol);
				return parts[i][1];
			}
		}
	}
	return NULL;
}

size_t coroutine_frame_symbol_length(const char *type_name)
{
	return g_str_has_prefix(type_name, "_Z") && g_str_has_suffix(type_name, FRAME_SUFFIX)
	           ? strlen(type_name) - strlen(FRAME_SUFFIX)
	           : 0;
}

/* gcc's parts lack the coroutine's parameters and template arguments. Their one parameter is the
 * frame, whose type's name is in the symbol, after its length. */
const char *coroutine_own_symbol(const char *symbol, size_t *length)
{
	const char *frame = g_strrstr_len(symbol, (gssize)*length, FRAME_SUFFIX);

	for (const char *at = symbol; frame && (at = strstr(at + 1, "_Z")) && at < frame;) {
		char digits[24];
		int count =
		    g_snprintf(digits, sizeof digits, "%zu", (size_t)(frame - at) + strlen(FRAME_SUFFIX));
		if (at - symbol >= count && memcmp(at - count, digits, (size_t)count) == 0) {
			*length = (size_t)(frame - at);
			return at;
		}
	}
	return symbol;
}
