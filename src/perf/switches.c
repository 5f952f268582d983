#include "perf/switches.h"

#include "arch/syscalls.h"

typedef struct {
	uint64_t position;
	int64_t sleeping_from_ns;
} RingStop;

Switches switches_init(void)
{
	return (Switches){ .stops = g_array_new(FALSE, FALSE, sizeof(RingStop)) };
}

void switches_clear(Switches *switches)
{
	g_clear_pointer(&switches->stops, g_array_unref);
}

void switches_note_stop(Switches *switches, uint64_t position, int64_t sleeping_from_ns)
{
	g_array_append_vals(switches->stops, &(RingStop){ position, sleeping_from_ns }, 1);
}

static const RingStop *find_stop(const Switches *switches, uint64_t position)
{
	for (guint i = 0; i < switches->stops->len; i++)
		if (g_array_index(switches->stops, RingStop, i).position == position)
			return &g_array_index(switches->stops, RingStop, i);
	return NULL;
}

bool switches_is_ours(Switches *switches, uint64_t position, const Registers *registers,
                      int64_t time_ns, bool follows_last)
{
	const RingStop *stop = find_stop(switches, position);
	uint64_t sp = registers->value[REGISTER_SP];

	if (stop && follows_last &&
	    syscall_was_broken_off((int64_t)registers->value[REGISTER_RESULT]) &&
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
	       g_array_index(switches->stops, RingStop, past).position <= position)
		past++;
	g_array_remove_range(switches->stops, 0, past);
}
