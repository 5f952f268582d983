#include "lang/python/weave.h"

#include "lang/python/lines.h"
#include "lang/python/machine_code.h"
#include "lang/python/qualnames.h"

struct PyWeaver {
	const PyLayout *layout;
	Module *interpreter, *named;
	pid_t parent;
	PyMachineCode *machine_code; /* NULL until the first sample */
	PyReader *reader;
	GArray *woven; /* ChainFrame; scratch */
};

PyWeaver *py_weaver_new(const PyLayout *layout, Module *interpreter, Module *named, pid_t parent)
{
	PyWeaver weaver = { layout,
		                interpreter,
		                named,
		                parent,
		                .reader = py_reader_new(layout),
		                .woven = g_array_new(FALSE, FALSE, sizeof(ChainFrame)) };

	return g_memdup2(&weaver, sizeof weaver);
}

void py_weaver_free(PyWeaver *weaver)
{
	if (!weaver)
		return;
	py_machine_code_free(weaver->machine_code);
	py_reader_free(weaver->reader);
	g_array_unref(weaver->woven);
	g_free(weaver);
}

static uint64_t number_frame(const PyWeaver *weaver, PyCode *code, int32_t offset)
{
	void *number = NULL;

	if (!code->numbers)
		code->numbers = g_hash_table_new(NULL, NULL);
	if (!g_hash_table_lookup_extended(code->numbers, GINT_TO_POINTER(offset), NULL, &number)) {
		NamedFrame frame = { *code->name ? py_code_name(code) : "<unnamed>",
			                 *code->file ? code->file : NULL, code->first_line,
			                 .line = py_lines_find(weaver->layout->minor, code->lines,
			                                       code->first_line, offset) };

		number = GSIZE_TO_POINTER(frame_table_intern(weaver->named->named, &frame));
		g_hash_table_insert(code->numbers, GINT_TO_POINTER(offset), number);
	}
	return GPOINTER_TO_SIZE(number);
}

static void add_python_frame(PyWeaver *weaver, const PyStack *stack, guint index)
{
	const PyFrame *frame = &g_array_index(stack->frames, PyFrame, index);
	ChainFrame added = { { weaver->named,
		                   number_frame(weaver, stack->codes->pdata[frame->code], frame->offset) },
		                 .layer = LAYER_LANGUAGE };

	g_array_append_val(weaver->woven, added);
}

static bool is_interpreter(const PyWeaver *weaver, const CallChain *chain, guint depth)
{
	return depth < chain->frames->len &&
	       py_machine_code_is_interpreter(weaver->machine_code, call_chain_at(chain, depth)->place);
}

static bool is_named_from(const Module *module, const char *prefix)
{
	const char *slash = strrchr(module->path, '/');

	return g_str_has_prefix(slash ? slash + 1 : module->path, prefix);
}

static bool is_c_library(const Module *module)
{
	static const char *const prefixes[] = { "libc.", "libc-", "libm.",       "libm-",
		                                    "ld-",   "[vdso", "libpthread.", "libpthread-" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (is_named_from(module, prefixes[i]))
			return true;
	return false;
}

/* The interpreter's use of memcpy, malloc or pow is part of running a line. A system call is worth
 * seeing. Generated code between two of its frames is a trampoline of -X perf, or its JIT's. */
static void hide_interpreter(const PyWeaver *weaver, CallChain *chain, bool is_in_call)
{
	guint helpers = 0;

	while (!is_in_call && helpers < chain->frames->len &&
	       is_c_library(call_chain_at(chain, helpers)->place.module))
		helpers++;
	for (guint depth = 0; depth < chain->frames->len; depth++) {
		ChainFrame *frame = call_chain_at(chain, depth);
		bool is_trampoline = frame->place.module->kind == MODULE_GENERATED &&
		                     is_interpreter(weaver, chain, depth + 1) &&
		                     (depth == 0 || frame[-1].layer == LAYER_NATIVE);

		if (is_trampoline || is_interpreter(weaver, chain, depth < helpers ? helpers : depth))
			frame->layer = LAYER_NATIVE;
	}
}

static bool is_loop(const PyWeaver *weaver, const CallChain *chain, guint depth)
{
	return py_machine_code_is_loop(weaver->machine_code, call_chain_at(chain, depth)->place);
}

/* Greenlets take turns on one stack, so what lies above a greenlet's start is left from others. */
static void cut_at_greenlet(const PyWeaver *weaver, const PyStack *stack, CallChain *chain)
{
	uint64_t anchor = g_array_index(stack->frames, PyFrame, stack->frames->len - 1).anchor;
	guint loops = 0;

	for (guint depth = 0; depth < chain->frames->len; depth++) {
		const ChainFrame *frame = call_chain_at(chain, depth);
		bool is_past_python = anchor ? frame->sp > anchor : loops >= stack->frames->len;

		loops += is_loop(weaver, chain, depth);
		if (is_past_python && is_named_from(frame->place.module, "_greenlet.")) {
			g_array_set_size(chain->frames, depth + 1);
			chain->end = CHAIN_WHOLE;
		}
	}
}

/* Whether the address is in the part of the stack that belongs to this frame. */
static bool holds(const CallChain *chain, guint depth, uint64_t address)
{
	uint64_t sp = call_chain_at(chain, depth)->sp;

	while (++depth < chain->frames->len)
		if (call_chain_at(chain, depth)->sp)
			return sp && address >= sp && address < call_chain_at(chain, depth)->sp;
	return false;
}

static void merge_by_anchors(PyWeaver *weaver, const PyStack *stack, const CallChain *chain,
                             guint *next)
{
	for (guint depth = 0; depth < chain->frames->len; depth++) {
		while (*next < stack->frames->len &&
		       holds(chain, depth, g_array_index(stack->frames, PyFrame, *next).anchor))
			add_python_frame(weaver, stack, (*next)++);
		g_array_append_vals(weaver->woven, call_chain_at(chain, depth), 1);
	}
}

/* Each loop runs one frame. The innermost may not have linked its own yet, or have unlinked it. */
static void merge_by_count(PyWeaver *weaver, const PyStack *stack, const CallChain *chain,
                           guint *next)
{
	guint loops = 0;

	for (guint depth = 0; depth < chain->frames->len; depth++)
		loops += is_loop(weaver, chain, depth);
	bool skips_loop = chain->end == CHAIN_WHOLE && loops == stack->frames->len + 1;

	for (guint depth = 0; depth < chain->frames->len; depth++) {
		const ChainFrame *frame = call_chain_at(chain, depth);

		if (is_loop(weaver, chain, depth)) {
			if (!skips_loop && *next < stack->frames->len)
				add_python_frame(weaver, stack, (*next)++);
			skips_loop = false;
		}
		skips_loop = skips_loop && frame->layer == LAYER_NATIVE;
		g_array_append_vals(weaver->woven, frame, 1);
	}
}

void py_weave(PyWeaver *weaver, const PyStack *stack, CallChain *chain)
{
	GArray *native = chain->frames;
	guint next = 0;

	if (!weaver->machine_code)
		weaver->machine_code = py_machine_code_new(weaver->interpreter);
	py_qualify_names(weaver->reader, stack, weaver->parent, weaver->named->named);
	cut_at_greenlet(weaver, stack, chain);
	hide_interpreter(weaver, chain, stack->is_in_call);
	g_array_set_size(weaver->woven, 0);
	if (g_array_index(stack->frames, PyFrame, 0).anchor)
		merge_by_anchors(weaver, stack, chain, &next);
	else
		merge_by_count(weaver, stack, chain, &next);
	while (next < stack->frames->len) /* beyond where the native frames end */
		add_python_frame(weaver, stack, next++);
	chain->frames = weaver->woven;
	weaver->woven = native;
}
