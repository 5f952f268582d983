/* Runs the browser on a profile that a test feeds: live_browser FIFO. Each line is "NAME COUNT" to
 * add samples in a function that main calls, or "rotate", "end" or "quit". "probes" lets the
 * browser place probes. A NAME that begins with "jit" is in no file, one with "inline" is inlined,
 * and one with "short" cannot be probed. */
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "cli/read_options.h"
#include "tui/browser.h"

#define SAMPLE_NS INT64_C(1000000)

enum { APP_MODULE = 1, PROBED_CALLS = 1234 };

typedef struct {
	Control control;
	FILE *commands;
	Profile *profile;
	uint32_t generation;
	ControlPhase phase;
	bool locked, has_news;
} FakeRecording;

static void start_profile(FakeRecording *fake)
{
	profile_free(fake->profile);
	fake->profile = profile_new();
	fake->generation++;
	profile_add_module(fake->profile, "/opt/app", "");
	profile_add_thread(fake->profile, profile_add_process(fake->profile, 1, "app", "app"), 1,
	                   "app");
}

static uint32_t add_call(Profile *profile, uint32_t caller, const char *name)
{
	uint32_t module = g_str_has_prefix(name, "jit") ? NO_MODULE : APP_MODULE;
	ProfileFrame frames[] = {
		{ .function = profile_intern_function(
		      profile, &(ProfileFunction){ .name = name, .module = module }) },
		{ .function = profile_intern_function(
		      profile, &(ProfileFunction){ .name = "main", .module = APP_MODULE }) },
	};
	uint32_t location = profile_intern_location(profile, module, frames[0].function);

	if (profile_location(profile, location)->frame_count == 0)
		profile_name_location(profile, location, frames, g_str_has_prefix(name, "inline") ? 2 : 1);
	return profile_intern_stack(profile, caller, location);
}

/* NAME may be a path of calls: outer/inner. */
static void add_samples(Profile *profile, const char *path, uint32_t count)
{
	g_auto(GStrv) names = g_strsplit(path, "/", 0);
	ProfileSample sample = { profile->counters.duration_ns, count * SAMPLE_NS, count * SAMPLE_NS,
		                     count, .stack = add_call(profile, STACK_EMPTY, "main") };

	for (char **name = names; *name; name++)
		sample.stack = add_call(profile, sample.stack, *name);
	g_array_append_val(profile->samples, sample);
	profile->counters.duration_ns += sample.wall_ns;
}

/* A function's id is its address. */
static bool set_probed(Control *control, const ProbeTarget *target, bool probed, GError **error)
{
	uint64_t address = target->address;
	FakeRecording *fake = (FakeRecording *)control;
	Profile *profile = fake->profile;
	const char *name = profile_function(profile, address)->name;
	uint32_t id = 0;

	g_assert(!fake->locked && strcmp(target->module, "/opt/app") == 0);
	if (strcmp(name, "main") == 0) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM, "the target forbids it");
		return false;
	}
	while (id < profile->probes->len && profile_probe(profile, id)->address != address)
		id++;
	if (id == profile->probes->len)
		profile_add_probe(profile, name, APP_MODULE, address);
	ProfileProbe *probe = profile_probe(profile, id);

	fake->has_news = true;
	probe->asked = PROBE_COUNTS | PROBE_TIMES;
	if (g_str_has_prefix(name, "short")) {
		probe->reason = profile_string(profile, "it is too short");
		return true;
	}
	probe->location = profile_intern_location(profile, APP_MODULE, address);
	probe->done = probe->asked;
	probe->active = probed;
	probe->partial = true;
	probe->calls += probed ? PROBED_CALLS : 0;
	return true;
}

static ControlEvent service(Control *control)
{
	FakeRecording *fake = (FakeRecording *)control;
	char line[100];
	ControlEvent event = fake->has_news ? CONTROL_NEWS : CONTROL_NOTHING;

	fake->has_news = false;
	g_assert(!fake->locked);
	for (clearerr(fake->commands); fgets(line, sizeof line, fake->commands);) {
		g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", 2);
		event = CONTROL_NEWS;
		if (strcmp(line, "quit") == 0)
			return CONTROL_QUIT;
		if (strcmp(line, "rotate") == 0)
			start_profile(fake);
		else if (strcmp(line, "probes") == 0)
			control->set_probed = set_probed;
		else if (strcmp(line, "end") == 0)
			fake->phase = PHASE_SAVED;
		else
			add_samples(fake->profile, words[0], (uint32_t)g_ascii_strtoull(words[1], NULL, 10));
	}
	return event;
}

static ControlPhase phase(Control *control)
{
	return ((FakeRecording *)control)->phase;
}

static void set_paused(Control *control, bool paused)
{
	((FakeRecording *)control)->phase = paused ? PHASE_PAUSED : PHASE_RECORDING;
}

static const Profile *lock(Control *control, uint32_t *generation)
{
	FakeRecording *fake = (FakeRecording *)control;

	fake->locked = true;
	*generation = fake->generation;
	return fake->profile;
}

static void unlock(Control *control)
{
	((FakeRecording *)control)->locked = false;
}

int main(int argc, char **argv)
{
	g_assert(argc == 2);
	int fd = open(argv[1], O_RDWR | O_NONBLOCK);
	FakeRecording fake = { .control = { .wake_fd = fd,
		                                .service = service,
		                                .phase = phase,
		                                .set_paused = set_paused,
		                                .lock = lock,
		                                .unlock = unlock },
		                   .commands = fdopen(fd, "r"),
		                   .phase = PHASE_RECORDING };

	setlocale(LC_CTYPE, "");
	start_profile(&fake);
	bool ran = browser_run(&fake.control, &filter_default, filter_parse_text, NULL);
	profile_free(fake.profile);
	fclose(fake.commands);
	return !ran;
}
