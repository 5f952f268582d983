#include "cli/view.h"

#include <unistd.h>

#include "cli/command.h"
#include "cli/read_options.h"
#include "cli/signals.h"
#include "tui/browser.h"

static const char introduction[] =
    "Browse a saved profile. Press ? there for the keys.\n"
    "\n"
    "  cgattach view                            the last recording\n"
    "  cgattach view run.cgp --metric wait      where it waited\n"
    "  cgattach view --mine -t 'worker*'        your own code, in some threads";

typedef struct {
	Control control; /* first, so that a Control * points to the whole */
	const Profile *profile;
	int status;
} SavedControl;

static ControlEvent saved_service(Control *control)
{
	CaughtSignal caught = signals_next();

	if (caught.kind != SIGNAL_END)
		return caught.kind == SIGNAL_SUSPEND ? CONTROL_SUSPEND : CONTROL_NOTHING;
	((SavedControl *)control)->status = EXIT_SIGNALLED + caught.number;
	return CONTROL_QUIT;
}

static void saved_suspend(Control *control G_GNUC_UNUSED)
{
	signals_suspend();
}

static ControlPhase saved_phase(Control *control G_GNUC_UNUSED)
{
	return PHASE_SAVED;
}

static const Profile *saved_lock(Control *control, uint32_t *generation)
{
	*generation = 0;
	return ((SavedControl *)control)->profile;
}

static void saved_unlock(Control *control G_GNUC_UNUSED)
{
	/* Nothing else uses a saved profile. */
}

static int browse(const Profile *profile, const Filter *filter, const Comparison *comparison)
{
	SavedControl saved = { .control = { .wake_fd = signals_catch(),
		                                .service = saved_service,
		                                .suspend = saved_suspend,
		                                .phase = saved_phase,
		                                .lock = saved_lock,
		                                .unlock = saved_unlock },
		                   .profile = profile };
	g_autoptr(GError) error = NULL;
	bool shown = comparison ? browser_compare(&saved.control, comparison, &error)
	                        : browser_run(&saved.control, filter, filter_parse_text, &error);

	return shown ? saved.status : cli_fail(error);
}

bool view_is_possible(void)
{
	return tcgetpgrp(STDIN_FILENO) == getpgrp() && browser_check_terminal(NULL);
}

int view_profile(const Profile *profile, const Filter *filter)
{
	return browse(profile, filter, NULL);
}

int view_comparison(const Comparison *comparison)
{
	return browse(comparison->profile, &comparison->filter, comparison);
}

int command_view(char **argv)
{
	g_auto(ReadOptions) options = { 0 };
	g_autoptr(GError) error = NULL;

	if (!read_options_parse(&options, introduction, NULL, argv, &error))
		return cli_fail(error);
	g_autoptr(Profile) profile = read_options_load(&options, &error);
	return profile ? view_profile(profile, &options.filter) : cli_fail(error);
}
