#include "lang/julia/weave.h"

#include "lang/julia/code.h"
#include "lang/julia/interpreter.h"
#include "lang/julia/registry.h"
#include "lang/julia/roles.h"
#include "module/address_search.h"
#include "os/clock.h"
#include "os/memory.h"

struct JuliaCapture {
	JuliaStatement statement;
	GArray *pieces; /* JuliaStackPiece, of a chain that was unwound live; or NULL */
};

static JuliaRole role_of(const JuliaProcess *process, const ChainFrame *frame)
{
	return frame->place.module == process->runtime
	           ? julia_role_at(process->roles, frame->place.address)
	           : JULIA_ROLE_NONE;
}

static GArray *copy_stack_pieces(const JuliaProcess *process, pid_t tid, const CallChain *chain)
{
	GArray *pieces = NULL;

	for (guint depth = 0; depth < chain->frames->len; depth++) {
		JuliaStackPiece piece = { .sp = call_chain_at(chain, depth)->sp };
		if (role_of(process, call_chain_at(chain, depth)) != JULIA_ROLE_INTERPRET ||
		    !memory_read_all(tid, piece.sp, piece.words, sizeof piece.words))
			continue;
		pieces = pieces ? pieces : g_array_new(FALSE, FALSE, sizeof piece);
		g_array_append_val(pieces, piece);
	}
	return pieces;
}

JuliaCapture *julia_capture(const JuliaProcess *process, pid_t tid, const CallChain *chain)
{
	JuliaCapture captured = { julia_statements_read(process->statements, tid, clock_now()),
		                      chain ? copy_stack_pieces(process, tid, chain) : NULL };

	return g_memdup2(&captured, sizeof captured);
}

void julia_capture_free(JuliaCapture *captured)
{
	if (captured && captured->pieces)
		g_array_unref(captured->pieces);
	g_free(captured);
}

/* Whether the frame at `depth` is still on the stack, by the return addresses at its two ends. That
 * tells only for compiled top-level code, which runs once. */
static bool is_still_running(const JuliaProcess *process, const CallChain *chain, guint depth)
{
	bool is_there = depth > 0 && depth + 1 < chain->frames->len &&
	                call_chain_at(chain, depth)->place.module->generated;

	for (guint at = depth; is_there && at <= depth + 1; at++) {
		uint64_t slot = call_chain_at(chain, at)->sp - sizeof slot, sampled = 0;

		is_there = snapshot_read_word(chain->snapshot, slot, &sampled) &&
		           sampled == julia_word(process->heap, slot);
	}
	return is_there;
}

/* Where the statement begins that the top-level frame at `depth` runs, or line 0. Julia's variables
 * tell that of the innermost evaluation. If that was given no file, the text is no Symbol's. */
static JuliaPlace find_statement(JuliaProcess *process, const JuliaCapture *captured,
                                 const CallChain *chain, guint depth)
{
	enum { SYMBOL_TEXT_OFFSET = 24 };

	for (guint at = 0; at < depth; at++)
		if (role_of(process, call_chain_at(chain, at)) == JULIA_ROLE_EVALUATE)
			return (JuliaPlace){ 0 };
	JuliaStatement statement = captured
	                               ? captured->statement
	                               : julia_statements_at(process->statements, chain->time_ns,
	                                                     is_still_running(process, chain, depth));
	const char *file = julia_symbol(process->heap, statement.file - SYMBOL_TEXT_OFFSET);

	return file ? (JuliaPlace){ julia_catalog_file(process->catalog, file),
		                        julia_line(statement.line) }
	            : (JuliaPlace){ 0 };
}

static bool find_piece(const GArray *pieces, const CallChain *chain, JuliaStackPiece *piece)
{
	for (guint i = 0; pieces && i < pieces->len; i++) {
		if (g_array_index(pieces, JuliaStackPiece, i).sp == piece->sp) {
			*piece = g_array_index(pieces, JuliaStackPiece, i);
			return true;
		}
	}
	for (size_t i = 0; chain->snapshot && i < JULIA_STATE_WORDS; i++)
		snapshot_read_word(chain->snapshot, piece->sp + i * sizeof(uint64_t), &piece->words[i]);
	return chain->snapshot;
}

/* NULL unless the module is an image. */
static JuliaImage *image_of(JuliaProcess *process, Module *module)
{
	void *image = NULL;

	if (!g_hash_table_lookup_extended(process->images, module, NULL, &image)) {
		image = julia_is_image(module) ? g_new0(JuliaImage, 1) : NULL;
		g_hash_table_insert(process->images, module, image);
	}
	return image;
}

static uint64_t find_bias(JuliaProcess *process, const Module *module)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&process->lock);
	const GArray *code = process->maps->code;

	for (guint i = 0; i < code->len; i++)
		if (g_array_index(code, CodeMapping, i).module == module)
			return g_array_index(code, CodeMapping, i).bias;
	return 0;
}

/* The MethodInstance or CodeInstance of the function at `start`, or 0. */
static uint64_t find_instance(JuliaProcess *process, Module *module, uint64_t start)
{
	JuliaFunction compiled;
	if (module->generated)
		return julia_registry_find(process->heap, start, &compiled) ? compiled.instance : 0;
	JuliaImage *image = image_of(process, module);

	if (!image->functions) {
		image->bias = find_bias(process, module);
		image->functions = julia_registry_image(process->heap, image->bias);
	}
	const JuliaFunction *function =
	    image->functions ? address_search_last(image->functions, start + image->bias) : NULL;

	return function && function->start == start + image->bias ? function->instance : 0;
}

static JuliaFacts read_facts(JuliaProcess *process, const JuliaCapture *captured,
                             const CallChain *chain, guint depth, JuliaCode *code, uint64_t start)
{
	const ChainFrame *frame = call_chain_at(chain, depth);
	Module *module = frame->place.module;
	uint64_t instance = find_instance(process, module, start);
	JuliaFacts facts = { .is_catalog_partial = process->heap->version == JULIA_1_10 };

	if (!instance && module->generated) {
		instance = julia_inlined_find_top_level(process->heap, start, frame->sp, chain->snapshot);
		facts.statement = find_statement(process, captured, chain, depth);
	}
	if (!julia_read_method(process->heap, instance, &facts.method))
		facts.method = (JuliaMethod){ 0 };
	bool may_have_programs_methods =
	    module->generated ||
	    (facts.method.file && !julia_catalog_file(code->catalog, facts.method.file).is_julias);
	JuliaCompiled function = { instance, facts.method.module_address,
		                       may_have_programs_methods ? module->elf : NULL,
		                       chain->time_ns ? chain->time_ns : clock_now() };

	facts.has_listed_calls = julia_inlined_list(process->inlined, code->catalog, &function);
	return facts;
}

/* If the frame is in compiled Julia code, has that named. Returns its method, or NULL. */
static const JuliaMethod *take_compiled(JuliaProcess *process, const JuliaCapture *captured,
                                        CallChain *chain, guint depth)
{
	ChainFrame *frame = call_chain_at(chain, depth);
	Module *module = frame->place.module;
	Module *object = module_find_object(module, frame->place.address, true);

	module = frame->place.module = object ? object : module;
	if (module->generated ? !module->generated->finder : !image_of(process, module))
		return NULL;
	JuliaCode *code = julia_code_of(module, process->catalog, process->named);
	const JuliaSymbol *symbol = address_search_range(code->symbols, frame->place.address);

	if (symbol && symbol->is_wrapper)
		frame->layer = LAYER_NATIVE;
	if (!symbol || symbol->is_wrapper)
		return NULL;
	if (!julia_code_facts(code, symbol))
		julia_code_set_facts(code, symbol,
		                     read_facts(process, captured, chain, depth, code, symbol->start));
	return &julia_code_facts(code, symbol)->method;
}

/* From the outside in, so that the modules of a function's callers are known before its own.
 * Returns the depth of the innermost compiled top-level code, or G_MAXUINT. */
static guint take_compiled_frames(JuliaProcess *process, const JuliaCapture *captured,
                                  CallChain *chain)
{
	const JuliaMethod *caller = NULL;
	ChainFrame *caller_frame = NULL;
	guint top_level = G_MAXUINT;

	for (guint depth = chain->frames->len; depth-- > 0;) {
		const JuliaMethod *method = take_compiled(process, captured, chain, depth);
		if (!method)
			continue;
		if (caller && julia_passes_keywords_to(caller, method))
			caller_frame->layer = LAYER_NATIVE;
		caller = method;
		caller_frame = call_chain_at(chain, depth);
		top_level = !method->name && caller_frame->place.module->generated ? depth : top_level;
	}
	return top_level;
}

static NamedFrame runtime_work(const char *name)
{
	return (NamedFrame){ name, .module = julia_module_path(NULL) };
}

/* Hides the frame at `depth`, and puts another in its place. */
static void replace(JuliaProcess *process, CallChain *chain, guint *depth, NamedFrame named)
{
	ChainFrame frame = { { process->named, frame_table_intern(process->named->named, &named) },
		                 call_chain_at(chain, *depth)->sp,
		                 LAYER_LANGUAGE };

	call_chain_at(chain, *depth)->layer = LAYER_NATIVE;
	g_array_insert_val(chain->frames, ++*depth, frame);
}

/* The state is complete once the interpreter works on it. */
static NamedFrame name_interpreted(JuliaProcess *process, const JuliaCapture *captured,
                                   const CallChain *chain, guint depth)
{
	JuliaStackPiece piece = { .sp = call_chain_at(chain, depth)->sp };
	NamedFrame frame;

	return depth > 0 &&
	               role_of(process, call_chain_at(chain, depth - 1)) == JULIA_ROLE_INTERPRETER &&
	               find_piece(captured ? captured->pieces : NULL, chain, &piece) &&
	               julia_interpreter_frame(process->heap, process->catalog, &piece,
	                                       find_statement(process, captured, chain, depth), &frame)
	           ? frame
	           : runtime_work("[interpreter]");
}

/* A statement has no frame while it is expanded or compiled, and `using` never has one. */
static void add_statement(JuliaProcess *process, const JuliaCapture *captured, CallChain *chain,
                          guint top_level)
{
	for (guint depth = 0; depth < MIN(chain->frames->len, top_level); depth++) {
		JuliaRole role = role_of(process, call_chain_at(chain, depth));
		if (role != JULIA_ROLE_INTERPRET && role != JULIA_ROLE_EVALUATE)
			continue;
		JuliaPlace place = role == JULIA_ROLE_EVALUATE
		                       ? find_statement(process, captured, chain, depth)
		                       : (JuliaPlace){ 0 };

		if (place.line > 0)
			replace(process, chain, &depth,
			        (NamedFrame){ JULIA_TOP_LEVEL, place.file.path, 0, place.line,
			                      julia_module_path(NULL) });
		return;
	}
}

void julia_weave(JuliaProcess *process, const JuliaCapture *captured, CallChain *chain)
{
	JuliaRole callee = JULIA_ROLE_NONE;
	bool leads_to_julia = false; /* the next frame inward that is shown is the language's */

	add_statement(process, captured, chain, take_compiled_frames(process, captured, chain));
	for (guint depth = 0; depth < chain->frames->len; depth++) {
		ChainFrame *frame = call_chain_at(chain, depth);
		JuliaRole role = role_of(process, frame);

		if (role == JULIA_ROLE_INTERPRET) {
			replace(process, chain, &depth, name_interpreted(process, captured, chain, depth));
		} else if (role == JULIA_ROLE_COMPILE && callee != role) {
			replace(process, chain, &depth, runtime_work("[compilation]"));
		} else if (role == JULIA_ROLE_DISPATCH && !leads_to_julia) {
			replace(process, chain, &depth, runtime_work("[dynamic dispatch]"));
		} else if (role == JULIA_ROLE_INTERPRETER || (role != JULIA_ROLE_NONE && leads_to_julia)) {
			frame->layer = LAYER_NATIVE;
		}
		if (role == JULIA_ROLE_NONE)
			leads_to_julia = frame->place.module->namer || frame->place.module == process->named;
		else if (role != JULIA_ROLE_FORWARD && role != JULIA_ROLE_EVALUATE)
			leads_to_julia = true;
		callee = role;
	}
}
