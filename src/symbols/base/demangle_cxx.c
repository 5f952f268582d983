#include "symbols/base/demangle_cxx.h"

#include <glib.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>

#include "symbols/base/cxx_rewrite.h"
#include "symbols/base/libiberty.h"

/* libiberty keeps its whole parse tree on the stack, and so by default refuses a symbol that is not
 * short. Such a symbol gets a thread with a stack to match. */
enum {
	SHORT_SYMBOL_BYTES = DEMANGLE_RECURSION_LIMIT / 2,
	SYMBOL_MAX_BYTES = 1 << 18,
	STACK_BASE_BYTES = 1 << 22,
	STACK_BYTES_PER_BYTE = 1024,
};

/* Each substitution can double a name, so its length bounds the time that it takes. */
enum { NAME_MAX_BYTES = 1 << 20 };

typedef struct {
	const char *symbol;
	GString *name;
	gboolean is_whole;
	jmp_buf too_long;
} Demangling;

static void append_text(const char *text, size_t length, void *context)
{
	Demangling *demangling = context;

	/* The interface with a callback allocates nothing, so it can be left at any point. */
	if (g_string_append_len(demangling->name, text, (gssize)length)->len > NAME_MAX_BYTES)
		longjmp(demangling->too_long, 1);
}

static void *run_libiberty(void *context)
{
	Demangling *demangling = context;

	if (setjmp(demangling->too_long) == 0)
		demangling->is_whole = cplus_demangle_v3_callback(
		    demangling->symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append_text,
		    demangling);
	return NULL;
}

static void run_on_new_stack(Demangling *demangling, size_t stack_bytes)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_bytes);
	if (pthread_create(&thread, &attributes, run_libiberty, demangling) == 0)
		pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}

static char *demangle_as_given(const char *symbol)
{
	Demangling demangling = { .symbol = symbol, .name = g_string_new(NULL) };
	size_t length = strlen(symbol);

	if (length <= SHORT_SYMBOL_BYTES)
		run_libiberty(&demangling);
	else if (length <= SYMBOL_MAX_BYTES)
		run_on_new_stack(&demangling, STACK_BASE_BYTES + length * STACK_BYTES_PER_BYTE);
	return g_string_free(demangling.name, !demangling.is_whole);
}

char *demangle_cxx(const char *symbol)
{
	char *name = demangle_as_given(symbol);
	g_autofree char *rewritten = name || symbol[1] != 'Z' ? NULL : cxx_rewrite(symbol);

	return rewritten ? demangle_as_given(rewritten) : name;
}
