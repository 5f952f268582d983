#include "record/probing.h"

#include <stdatomic.h>

#include "record/probe_patterns.h"
#include "text/text.h"

struct Probing {
	const RecordOptions *options;
	ModuleSet *modules;
	ProbePatterns *patterns;
	Prober *prober; /* NULL until it is needed */
	char *_Atomic warning;
};

/* A library that is loaded later may have the function. On a running process, though, a near miss
 * is taken for a typo, since the user would else wait for nothing. Not so if the process compiles
 * its functions as it needs them; at its launch none exists yet, which is not worth a warning. */
static bool review(void *context, bool may_get_code, bool is_attach, GError **error)
{
	Probing *probing = context;
	bool is_typo = false, compiles = planner_compiler(prober_planner(probing->prober));
	if (compiles && !is_attach)
		return true;
	bool may_refuse = is_attach || !may_get_code; /* else a command would wait for a mere warning */
	g_autofree char *complaint = probe_patterns_complain(
	    probing->patterns, prober_planner(probing->prober), may_refuse && !compiles, &is_typo);

	if (complaint && !compiles && (!may_get_code || (is_attach && is_typo))) {
		g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, complaint);
		return false;
	}
	if (complaint)
		probing->warning = g_strdup_printf("%s (so far; more code may be %s)", complaint,
		                                   compiles ? "compiled" : "loaded");
	return true;
}

/* A prober that the browser asks for comes in the middle of a recording. */
static void make_prober(Probing *probing, bool starts_after_samples)
{
	ProberOptions options = {
		.chooser = probe_patterns_chooser(probing->patterns),
		.modules = probing->modules,
		.symbols = &probing->options->symbols,
		.tasks = probe_patterns_tasks(probing->patterns) |
		         (probing->options->keep_samples ? TASK_TIME : 0),
		.may_have_many_probes = probe_patterns_are_broad(probing->patterns),
		.needs_room = probe_patterns_tasks(probing->patterns) & (TASK_TIME | TASK_FRAME) ||
		              probing->options->heap.is_on,
		.children = probing->options->children,
		.starts_after_samples = starts_after_samples,
		.slow_ns = probing->options->slow_ns,
		.heap = probing->options->heap,
		.context = probing,
		.review = review,
	};

	if (options.heap.is_on)
		options.chooser.heap_tasks = TASK_ALLOCATE | TASK_GC_ENTRY | TASK_REMAP |
		                             (options.heap.tracks_frees ? TASK_FREE : 0);
	probing->prober = prober_new(&options);
	if (!options.heap.is_on) /* allocators are found by their demangled names */
		planner_set_name_filter(prober_planner(probing->prober),
		                        probe_patterns_words(probing->patterns));
}

Probing *probing_new(const RecordOptions *options, ModuleSet *modules)
{
	Probing *probing = g_new(Probing, 1);

	*probing = (Probing){ options, modules, .patterns = probe_patterns_new(options) };
	if (probe_patterns_tasks(probing->patterns) || options->heap.is_on)
		make_prober(probing, false);
	return probing;
}

void probing_free(Probing *probing)
{
	if (!probing)
		return;
	prober_free(probing->prober);
	probe_patterns_free(probing->patterns);
	g_free(probing->warning);
	g_free(probing);
}

const TracerHooks *probing_hooks(Probing *probing)
{
	return probing->prober ? prober_hooks(probing->prober) : NULL;
}

Readings *probing_read(Probing *probing, bool with_figures)
{
	return probing->prober ? prober_read(probing->prober, with_figures) : NULL;
}

void probing_override(Probing *probing, const ProbeTarget *target, bool probed)
{
	probe_patterns_override(probing->patterns, target, probed);
	if (!probing->prober)
		make_prober(probing, true);
	planner_set_name_filter(prober_planner(probing->prober), NULL);
	planner_retire(prober_planner(probing->prober), target->module);
}

bool probing_may_refuse(const Probing *probing)
{
	return probing->prober && !prober_has_accepted(probing->prober);
}

GError *probing_take_error(Probing *probing)
{
	return probing->prober ? prober_take_error(probing->prober) : NULL;
}

char *probing_activity(const Probing *probing)
{
	const Module *module =
	    probing->prober ? planner_current_module(prober_planner(probing->prober)) : NULL;
	g_autofree char *name = module ? text_printable(text_base_name(module->path)) : NULL;

	return name ? g_strconcat("placing probes: reading ", name, NULL) : NULL;
}

char *probing_take_warning(Probing *probing)
{
	return atomic_exchange(&probing->warning, NULL);
}

char *probing_complain(Probing *probing)
{
	Planner *planner = probing->prober ? prober_planner(probing->prober) : NULL;

	if (!planner || planner_plans(planner)->len == 0)
		return NULL;
	const char *refusal = probing_refusal(probing);
	g_autofree char *complaint =
	    probe_patterns_complain(probing->patterns, planner, !refusal, &(bool){ false });

	/* The function is most likely in the program that was refused. */
	return complaint && refusal ? g_strdup(refusal) : g_steal_pointer(&complaint);
}

const char *probing_refusal(const Probing *probing)
{
	return probing->prober ? prober_refusal(probing->prober) : NULL;
}

bool probing_never_started(const Probing *probing)
{
	return probing->prober && prober_is_waiting(probing->prober);
}
