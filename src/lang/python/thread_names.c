#include "lang/python/thread_names.h"

#include "lang/python/dicts.h"
#include "lang/python/objects.h"

enum { INTERPRETERS_MOST = 256 };

/* The main interpreter is the oldest, and so the last of the list. */
static uint64_t find_modules(PyReader *reader, uint64_t runtime)
{
	const PyLayout *layout = reader->layout;
	uint64_t next = py_read_word(reader, runtime + layout->runtime.interpreters), last = 0;

	for (int count = 0; next && count < INTERPRETERS_MOST; count++) {
		last = next;
		next = py_read_word(reader, last + layout->interpreter.next);
	}
	return last ? py_read_word(reader, last + layout->interpreter.modules) : 0;
}

static bool is_dict(PyReader *reader, uint64_t object)
{
	return py_type_is_named(reader, py_read_word(reader, object + reader->layout->object.type),
	                        "dict");
}

static void find_threads(PyThreadNames *names, PyReader *reader)
{
	uint64_t modules = find_modules(reader, names->runtime), size = py_dict_size(reader, modules);
	if (size == names->modules_in_vain)
		return;
	uint64_t module = py_dict_find_string(reader, modules, "threading");
	uint64_t threads = py_dict_find_string(reader, py_module_dict(reader, module), "_active");

	names->modules_in_vain = module ? 0 : size;
	names->threads = is_dict(reader, threads) ? threads : 0;
}

char *py_thread_name(PyThreadNames *names, PyReader *reader, uint64_t pthread)
{
	if (!names->threads)
		find_threads(names, reader);
	uint64_t thread = py_dict_find_number(reader, names->threads, pthread);
	g_autofree char *name =
	    thread ? py_read_string(reader, py_instance_find(reader, thread, "_name"), NULL) : NULL;

	/* The module makes up such a name for a thread that it did not start. The kernel's says more.
	 */
	return name && *name && !g_str_has_prefix(name, "Dummy-") ? g_steal_pointer(&name) : NULL;
}
