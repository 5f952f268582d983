#include "analysis/findings.h"

#include "analysis/contention.h"
#include "analysis/gc.h"

/* The gravest first. A finder adds a text for each thing that it finds, with text_add_note(). It
 * runs whenever a filter or a live profile changes, so it must be quick where it finds nothing. */
static const struct {
	const char *kind;
	void (*find)(const Selection *selection, GPtrArray *texts);
} finders[] = {
	{ "gil", contention_find_gil },
	{ "mutex", contention_find_mutex },
	{ "gc", gc_find },
};

static void finding_clear(void *finding)
{
	g_free(((Finding *)finding)->text);
}

GArray *findings_new(const Selection *selection)
{
	GArray *findings = g_array_new(FALSE, FALSE, sizeof(Finding));

	g_array_set_clear_func(findings, finding_clear);
	for (size_t i = 0; i < G_N_ELEMENTS(finders); i++) {
		g_autoptr(GPtrArray) texts = g_ptr_array_new();

		finders[i].find(selection, texts);
		for (uint32_t at = 0; at < texts->len; at++)
			g_array_append_vals(findings, &(Finding){ finders[i].kind, texts->pdata[at] }, 1);
	}
	return findings;
}
