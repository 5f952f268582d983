#include "lang/julia/weave.h"

#include "lang/julia/code.h"
#include "lang/julia/interpreter.h"
#include "lang/julia/registry.h"
#include "lang/julia/roles.h"
#include "module/address_search.h"
#include "os/memory.h"

static JuliaRole role_of(const JuliaProcess *process, const ChainFrame *frame)
{
	return frame->place.module == process->runtime
	           ? julia_role_at(process->roles, frame->place.address)
	           : JULIA_ROLE_NONE;
}

GArray *julia_copy_stack_pieces(const JuliaProcess *process, pid_t tid, const CallChain *chain)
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

static JuliaFacts read_facts(JuliaProcess *process, JuliaCode *code, const ChainFrame *frame,
                             uint64_t start, const Snapshot *snapshot)
{
	Module *module = frame->place.module;
	uint64_t instance = find_instance(process, module, start);
	JuliaFacts facts = { .is_catalog_partial = process->heap->version == JULIA_1_10 };

	if (!instance && module->generated)
		instance = julia_inlined_find_top_level(process->heap, start, frame->sp, snapshot);
	if (!julia_read_method(process->heap, instance, &facts.method))
		facts.method = (JuliaMethod){ 0 };
	facts.has_listed_calls =
	    julia_inlined_list(process->inlined, code->catalog, instance, facts.method.module_address,
	                       module->generated ? module->elf : NULL);
	return facts;
}

/* If the frame is in compiled Julia code, has that named. Returns its method, or NULL. */
static const JuliaMethod *take_compiled(JuliaProcess *process, ChainFrame *frame,
                                        const Snapshot *snapshot)
{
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
		                     read_facts(process, code, frame, symbol->start, snapshot));
	return &julia_code_facts(code, symbol)->method;
}

/* From the outside in, so that the modules of a function's callers are known before its own. */
static void take_compiled_frames(JuliaProcess *process, CallChain *chain)
{
	const JuliaMethod *caller = NULL;
	ChainFrame *caller_frame = NULL;

	for (guint depth = chain->frames->len; depth-- > 0;) {
		const JuliaMethod *method =
		    take_compiled(process, call_chain_at(chain, depth), chain->snapshot);
		if (!method)
			continue;
		if (caller && julia_passes_keywords_to(caller, method))
			caller_frame->layer = LAYER_NATIVE;
		caller = method;
		caller_frame = call_chain_at(chain, depth);
	}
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
static NamedFrame name_interpreted(JuliaProcess *process, const GArray *pieces,
                                   const CallChain *chain, guint depth)
{
	JuliaStackPiece piece = { .sp = call_chain_at(chain, depth)->sp };
	NamedFrame frame;

	return depth > 0 &&
	               role_of(process, call_chain_at(chain, depth - 1)) == JULIA_ROLE_INTERPRETER &&
	               find_piece(pieces, chain, &piece) &&
	               julia_interpreter_frame(process->heap, process->catalog, &piece, &frame)
	           ? frame
	           : runtime_work("[interpreter]");
}

void julia_weave(JuliaProcess *process, const GArray *pieces, CallChain *chain)
{
	JuliaRole callee = JULIA_ROLE_NONE;
	bool leads_to_julia = false; /* the next frame inward that is shown is the language's */

	take_compiled_frames(process, chain);
	for (guint depth = 0; depth < chain->frames->len; depth++) {
		ChainFrame *frame = call_chain_at(chain, depth);
		JuliaRole role = role_of(process, frame);

		if (role == JULIA_ROLE_INTERPRET) {
			replace(process, chain, &depth, name_interpreted(process, pieces, chain, depth));
		} else if (role == JULIA_ROLE_COMPILE && callee != role) {
			replace(process, chain, &depth, runtime_work("[compilation]"));
		} else if (role == JULIA_ROLE_DISPATCH && !leads_to_julia) {
			replace(process, chain, &depth, runtime_work("[dynamic dispatch]"));
		} else if (role == JULIA_ROLE_INTERPRETER || (role != JULIA_ROLE_NONE && leads_to_julia)) {
			frame->layer = LAYER_NATIVE;
		}
		if (role == JULIA_ROLE_NONE)
			leads_to_julia = frame->place.module->namer;
		else if (role != JULIA_ROLE_FORWARD)
			leads_to_julia = true;
		callee = role;
	}
}
