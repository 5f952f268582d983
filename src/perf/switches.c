#include "perf/switches.h"

#include <errno.h>

/* The kernel's own results for a call that is to start again. */
enum { RESTART_FIRST = 512, RESTART_LAST = 516 };

typedef struct {
	uint64_t position;
	int64_t sleeping_from_ns;
} Stop;

struct Switches {
	GArray *stops;      /* Stop, by position */
	int64_t sleep_ns;   /* when its last sleep began; 0 before the first */
	bool was_broken;    /* by a stop, */
	uint64_t broken_sp; /* which was here */
};

Switches *switches_new(void)
{
	Switches *switches = g_new0(Switches, 1);

	switches->stops = g_array_new(FALSE, FALSE, sizeof(Stop));
	return switches;
}

void switches_free(Switches *switches)
{
	if (!switches)
		return;
	g_array_unref(switches->stops);
	g_free(switches);
}

void switches_note_stop(Switches *switches, uint64_t position, int64_t sleeping_from_ns)
{
	g_array_append_vals(switches->stops, &(Stop){ position, sleeping_from_ns }, 1);
}

static const Stop *find_stop(const Switches *switches, uint64_t position)
{
	for (guint i = 0; i < switches->stops->len; i++)
		if (g_array_index(switches->stops, Stop, i).position == position)
			return &g_array_index(switches->stops, Stop, i);
	return NULL;
}

static bool was_interrupted(const Registers *registers)
{
	uint64_t reason = -registers->value[REGISTER_RESULT];

	return reason == EINTR || (reason >= RESTART_FIRST && reason <= RESTART_LAST);
}

bool switches_is_ours(Switches *switches, uint64_t position, const Registers *registers,
                      int64_t time_ns, bool follows_last)
{
	const Stop *stop = find_stop(switches, position);
	uint64_t sp = registers->value[REGISTER_SP];

	if (stop && follows_last && was_interrupted(registers) &&
	    switches->sleep_ns >= stop->sleeping_from_ns) {
		switches->broken_sp = sp;
		switches->was_broken = true;
	}
	if (stop)
		return true;
	bool sleeps_again = switches->was_broken && sp == switches->broken_sp;

	switches->was_broken = false;
	switches->sleep_ns = time_ns;
	return sleeps_again;
}

void switches_forget(Switches *switches, uint64_t position)
{
	guint past = 0;

	while (past < switches->stops->len &&
	       g_array_index(switches->stops, Stop, past).position <= position)
		past++;
	g_array_remove_range(switches->stops, 0, past);
}
