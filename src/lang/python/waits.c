#include "lang/python/waits.h"

#include <string.h>

/* A file's path within the standard library, or NULL. */
static const char *path_in_library(const NamedFrame *frame)
{
	const char *library = frame->file ? g_strrstr(frame->file, "/python3.") : NULL;
	const char *slash = library ? strchr(library + 1, '/') : NULL;

	return slash ? slash + 1 : NULL;
}

/* "get" of "Queue.get" */
static const char *last_part(const NamedFrame *frame)
{
	const char *dot = strrchr(frame->function, '.');

	return dot ? dot + 1 : frame->function;
}

/* Whether a function is one of those that a program calls in order to wait. `run` and what calls it
 * are in the same files. */
static bool is_for_waiting(const NamedFrame *frame)
{
	static const char *const files[] = { "threading.py",
		                                 "queue.py",
		                                 "concurrent/futures/_base.py",
		                                 "multiprocessing/synchronize.py",
		                                 "multiprocessing/queues.py",
		                                 NULL };
	const char *path = path_in_library(frame), *name = last_part(frame);

	return path && g_strv_contains(files, path) && strcmp(name, "run") != 0 &&
	       !g_str_has_prefix(name, "_bootstrap");
}

static const NamedFrame *frame_at(const CallChain *chain, guint depth)
{
	const CodeAddress *place = &call_chain_at(chain, depth)->place;

	return place->module->kind == MODULE_NAMED
	           ? frame_table_find(place->module->named, place->address)
	           : NULL;
}

/* Of the library's functions at the inner end of the chain, the one that the program called:
 * the outermost, but none that is private or nested. */
static const char *find_called(const CallChain *chain, guint depth)
{
	const char *called = NULL;

	for (; depth < chain->frames->len; depth++) {
		const NamedFrame *frame = frame_at(chain, depth);

		if (frame && !is_for_waiting(frame))
			break;
		if (frame && (!called || (!strchr(frame->function, '<') && *last_part(frame) != '_')))
			called = frame->function;
	}
	return called;
}

static bool is_idle_in_pool(const NamedFrame *frame)
{
	return strcmp(frame->function, "_worker") == 0 &&
	       g_strcmp0(path_in_library(frame), "concurrent/futures/thread.py") == 0;
}

const char *py_wait_name(const CallChain *chain)
{
	guint depth = 0;
	bool is_in_extension = false;

	/* The innermost frames are the C library's, and the interpreter's own are hidden. */
	for (; depth < chain->frames->len && !frame_at(chain, depth); depth++)
		is_in_extension |=
		    call_chain_at(chain, depth)->layer != LAYER_NATIVE &&
		    call_chain_at(chain, depth)->place.module != call_chain_at(chain, 0)->place.module;
	const NamedFrame *innermost = depth < chain->frames->len ? frame_at(chain, depth) : NULL;
	if (!innermost || !innermost->file)
		return NULL;

	if (is_for_waiting(innermost))
		return find_called(chain, depth);
	if (is_idle_in_pool(innermost))
		return "ThreadPoolExecutor";
	return is_in_extension ? NULL : "Python lock";
}
