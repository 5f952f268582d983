#include "lang/python/qualnames.h"

#include "lang/python/dicts.h"
#include "lang/python/objects.h"

enum {
	OBJECTS_MOST = 20000, /* that one search looks at */
	NESTING_MOST = 16,
	CONSTANTS_MOST = 1 << 14,
	NAMESPACE_MOST = 1 << 14, /* of a module's or a class's names */
	MEMBERS_MOST = 32,        /* of another object's fields or items; a larger one is only data */
};
enum { CODE_IS_FUNCTION = 1 }; /* CO_OPTIMIZED */
enum {
	TYPE_IS_COLLECTED = 1 << 14,
	TYPE_IS_TUPLE = 1 << 26,
	TYPE_IS_DICT = 1 << 29
}; /* in tp_flags */
#define TYPE_IS_TYPE (UINT64_C(1) << 31)

typedef struct {
	PyReader *reader;
	const PyCode *wanted;
	uint64_t code_type;
	GArray *queue;      /* the addresses of objects, breadth first */
	GHashTable *seen;   /* the same */
	int64_t reads_left; /* of constants */
} Search;

static char *read_code_name(const Search *search, uint64_t code)
{
	PyReader *reader = search->reader;

	return py_read_string(reader, py_read_word(reader, code + reader->layout->code.name), NULL);
}

static uint32_t read_int(const Search *search, uint64_t address)
{
	return (uint32_t)py_read_word(search->reader, address);
}

/* What the compiler puts between the name of this code and that of code inside it. */
static const char *find_separator(const Search *search, uint64_t code)
{
	g_autofree char *name = read_code_name(search, code);
	bool is_comprehension = name && *name == '<' && strcmp(name, "<lambda>") != 0;

	return read_int(search, code + search->reader->layout->code.flags) & CODE_IS_FUNCTION &&
	               !is_comprehension
	           ? ".<locals>."
	           : ".";
}

/* If the wanted code is `code`, or among its constants at any depth: what follows the name of
 * `code` in its name. Else NULL. */
static char *find_suffix(Search *search, uint64_t code, int depth)
{
	PyReader *reader = search->reader;
	const PyLayout *layout = reader->layout;
	if (code == search->wanted->address)
		return g_strdup("");
	if (depth == NESTING_MOST ||
	    py_read_word(reader, code + layout->object.type) != search->code_type ||
	    read_int(search, code + layout->code.first_line) > search->wanted->first_line)
		return NULL;
	uint64_t constants = py_read_word(reader, code + layout->code.constants);
	uint64_t count = MIN(py_read_word(reader, constants + layout->object.length), CONSTANTS_MOST);

	for (uint64_t i = 0; i < count && search->reads_left-- > 0; i++) {
		uint64_t inner = py_read_word(reader, constants + layout->object.items + i * WORD_BYTES);
		g_autofree char *suffix = find_suffix(search, inner, depth + 1);
		g_autofree char *name = suffix ? read_code_name(search, inner) : NULL;

		if (name)
			return g_strconcat(find_separator(search, code), name, suffix, NULL);
	}
	return NULL;
}

/* The body of a module or a class is in no function object, but is on the stack while it runs. */
static char *search_callers(Search *search, const PyStack *stack)
{
	for (guint i = 0; i < stack->codes->len; i++) {
		const PyCode *outer = stack->codes->pdata[i];
		if (!outer->is_qualified || strcmp(outer->file, search->wanted->file) != 0)
			continue;
		g_autofree char *suffix = find_suffix(search, outer->address, 0);

		if (suffix && *suffix)
			return strcmp(outer->name, "<module>") == 0
			           ? g_strdup(suffix + 1)
			           : g_strconcat(py_code_name(outer), suffix, NULL);
	}
	return NULL;
}

/* Whether a qualified name ends in `name`. */
static bool qualifies(const char *whole, const char *name)
{
	const char *dot = whole ? strrchr(whole, '.') : NULL;

	return whole && name && strcmp(dot ? dot + 1 : whole, name) == 0;
}

/* functools.wraps gives a function another's name, which is then not that of its code. */
static char *name_by_function(Search *search, uint64_t function)
{
	PyReader *reader = search->reader;
	const PyLayout *layout = reader->layout;
	if (py_read_word(reader, function + layout->function.globals) != search->wanted->globals)
		return NULL;
	uint64_t code = py_read_word(reader, function + layout->function.code);
	g_autofree char *suffix = find_suffix(search, code, 0);
	if (!suffix)
		return NULL;
	g_autofree char *name = read_code_name(search, code);
	g_autofree char *whole =
	    py_read_string(reader, py_read_word(reader, function + layout->function.name), NULL);

	return qualifies(whole, name) ? g_strconcat(whole, suffix, NULL) : NULL;
}

static void enqueue(void *context, uint64_t object)
{
	Search *search = context;

	if (object >= PAGE_BYTES && object % WORD_BYTES == 0 && search->queue->len < OBJECTS_MOST &&
	    g_hash_table_add(search->seen, GSIZE_TO_POINTER(object)))
		g_array_append_val(search->queue, object);
}

static void enqueue_words(Search *search, uint64_t address, uint64_t count)
{
	for (uint64_t i = 0; count <= MEMBERS_MOST && i < count; i++)
		enqueue(search, py_read_word(search->reader, address + i * WORD_BYTES));
}

/* A decorator can keep its function anywhere: in a field, as property does, in a dictionary, or in
 * a closure. Other modules are not entered. */
static char *visit(Search *search, uint64_t object)
{
	PyReader *reader = search->reader;
	const PyLayout *layout = reader->layout;
	uint64_t type = py_read_word(reader, object + layout->object.type);
	uint64_t flags = py_read_word(reader, type + layout->object.type_flags);
	if (!(flags & TYPE_IS_COLLECTED) || py_type_is_named(reader, type, "module"))
		return NULL;

	if (py_type_is_named(reader, type, "function")) {
		enqueue_words(search, object + layout->function.closure, 1);
		return name_by_function(search, object);
	}
	if (flags & TYPE_IS_TYPE)
		py_dict_visit(reader, py_read_word(reader, object + layout->type.dict), NAMESPACE_MOST,
		              enqueue, search);
	else if (flags & TYPE_IS_DICT)
		py_dict_visit(reader, object, MEMBERS_MOST, enqueue, search);
	else if (flags & TYPE_IS_TUPLE)
		enqueue_words(search, object + layout->object.items,
		              py_read_word(reader, object + layout->object.length));
	else /* from its type on, which for an instance is its class */
		enqueue_words(search, object + layout->object.type,
		              py_read_word(reader, type + layout->type.instance_size) / WORD_BYTES - 1);
	return NULL;
}

/* The code may have been freed since its sample, and other code have taken its place. */
static bool is_there(PyReader *reader, const PyCode *code)
{
	const PyLayout *layout = reader->layout;
	g_autofree char *file =
	    py_read_string(reader, py_read_word(reader, code->address + layout->code.file), NULL);

	return g_strcmp0(file, code->file) == 0 &&
	       (uint32_t)py_read_word(reader, code->address + layout->code.first_line) ==
	           code->first_line;
}

static char *find_name(PyReader *reader, pid_t tid, const PyStack *stack, const PyCode *code)
{
	if (reader->tid != tid)
		py_reader_begin(reader, tid, NULL);
	if (!is_there(reader, code))
		return NULL;
	g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	Search search = {
		reader, code, py_read_word(reader, code->address + reader->layout->object.type),
		queue,  seen, 10L * OBJECTS_MOST
	};
	char *name = search_callers(&search, stack);

	if (!name)
		py_dict_visit(reader, code->globals, NAMESPACE_MOST, enqueue, &search);
	for (guint i = 0; !name && i < queue->len; i++)
		name = visit(&search, g_array_index(queue, uint64_t, i));
	if (!qualifies(name, code->name))
		g_clear_pointer(&name, g_free);
	return name;
}

/* Code from a string has no file that would identify it in another process. */
static char *settle_name(FrameTable *table, const PyCode *code, const char *name)
{
	if (*code->file == '<' && !g_str_has_prefix(code->file, "<frozen "))
		return g_strdup(name);
	g_autofree char *key = g_strdup_printf("%s:%u %s %x", code->file, code->first_line, code->name,
	                                       g_bytes_hash(code->lines));

	return g_strdup(frame_table_settle_name(table, key, name));
}

void py_qualify_names(PyReader *reader, const PyStack *stack, pid_t parent, FrameTable *table)
{
	py_reader_begin(reader, stack->tid, NULL);
	for (guint i = stack->codes->len; i-- > 0;) {
		PyCode *code = stack->codes->pdata[i];

		if (!code->is_qualified && strcmp(code->name, "<module>") != 0) {
			g_autofree char *name = find_name(reader, stack->tid, stack, code);

			if (!name && parent)
				name = find_name(reader, parent, stack, code);
			code->qualified_name = settle_name(table, code, name);
		}
		code->is_qualified = true;
	}
}
