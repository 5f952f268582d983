#include "perf/counter.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "arch/registers.h"
#include "os/procfs.h"

#define PERIOD_MOST INT64_C(1000000000000)

enum { HARDWARE_HZ = 997, NO_SKID = 2, PARANOID_USER_ONLY = 2, TRIAL_STACK_BYTES = 8192 };
enum { LOCKED_MOST_BYTES = 128 << 20 };

static const char *event_name(size_t index)
{
	if (index == METRIC_COUNT)
		return NULL;
	return metrics[index].source->table == FROM_EVENTS ? metrics[index].name : "";
}

const Choices event_choices = { "--event", "event", event_name };

static bool parse_one(CounterChoice *choice, char *name, GError **error)
{
	char *period = strchr(name, '/');

	if (period)
		*period++ = '\0';
	int event = choices_find(&event_choices, name, error);
	if (event < 0)
		return false;
	choice->tracks |= metrics[event].tracks;
	if (!period ||
	    g_ascii_string_to_signed(period, 10, 1, PERIOD_MOST, &choice->periods[event], NULL))
		return true;
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
	            "--event: '%s' is not a period from 1 to 10^12, as in %s/1000", period, name);
	return false;
}

bool counter_choice_parse(CounterChoice *choice, const char *list, GError **error)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	for (char **name = names; *name; name++)
		if (!parse_one(choice, g_strstrip(*name), error))
			return false;
	return *names || choices_find(&event_choices, "", error) >= 0;
}

bool counter_choice_check(const CounterChoice *choice, GError **error)
{
	for (Metric event = 0; event < METRIC_COUNT; event++) {
		Counter counter;
		if (!(choice->tracks & metrics[event].tracks))
			continue;
		if (!counter_init(&counter, event, choice->periods[event], error))
			return false;
		counter_clear(&counter);
	}
	return true;
}

int counter_open(const struct perf_event_attr *attributes, pid_t tid, int group_fd)
{
	struct perf_event_attr copy = *attributes; /* the kernel may write to it */

	return (int)syscall(SYS_perf_event_open, &copy, tid, -1, group_fd, PERF_FLAG_FD_CLOEXEC);
}

/* The setting kernel.perf_event_NAME, or `fallback`. */
static int64_t counter_setting(const char *name, int64_t fallback)
{
	g_autofree char *text = procfs_read(NULL, "/proc/sys/kernel/perf_event_%s", name);

	return text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

int64_t counter_lockable_bytes(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (geteuid() == 0 || limit.rlim_cur >= LOCKED_MOST_BYTES)
		return LOCKED_MOST_BYTES;
	return (int64_t)limit.rlim_cur +
	       counter_setting("mlock_kb", 0) * 1024 * sysconf(_SC_NPROCESSORS_ONLN);
}

/* Samples carry the count instead of PERF_SAMPLE_PERIOD, which would make the kernel sample every
 * software event whatever the period. */
static struct perf_event_attr describe(Metric event, int64_t period)
{
	bool is_hardware = metrics[event].event.type == PERF_TYPE_HARDWARE;
	struct perf_event_attr attributes = {
		.type = metrics[event].event.type,
		.size = sizeof attributes,
		.config = metrics[event].event.config,
		.sample_period = (uint64_t)MAX(period, 1),
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_READ |
		               PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.sample_regs_user = PERF_REGISTERS_ALL,
		.sample_stack_user = TRIAL_STACK_BYTES,
		.disabled = 1,
		.exclude_kernel = is_hardware,
		.exclude_hv = 1,
		.precise_ip = is_hardware ? NO_SKID : 0,
		.context_switch = event == METRIC_CONTEXT_SWITCHES,
		.sample_id_all = event == METRIC_CONTEXT_SWITCHES, /* for the time of a return */
		.watermark = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	if (is_hardware && period == 0) {
		attributes.freq = 1;
		attributes.sample_freq =
		    (uint64_t)CLAMP(counter_setting("max_sample_rate", HARDWARE_HZ), 1, HARDWARE_HZ);
	}
	return attributes;
}

static char *explain_denial(bool includes_kernel)
{
	int64_t paranoid = counter_setting("paranoid", 0);
	int64_t needed = PARANOID_USER_ONLY - includes_kernel;
	const char *filter = prctl(PR_GET_SECCOMP) > 0
	                         ? "a seccomp filter, such as a container's, may forbid perf_event_open"
	                         : "a security policy may forbid perf_event_open";

	if (paranoid <= needed || geteuid() == 0)
		return g_strdup_printf("%s, or CAP_PERFMON is missing. In a container, add "
		                       "--cap-add PERFMON, or profile from the host",
		                       filter);
	return g_strdup_printf("kernel.perf_event_paranoid is %" G_GINT64_FORMAT ", and this event "
	                       "needs %" G_GINT64_FORMAT " or less. Use sudo, or have that lowered",
	                       paranoid, needed);
}

char *counter_explain_refusal(int reason, bool includes_kernel)
{
	if (reason == EACCES || reason == EPERM)
		return explain_denial(includes_kernel);
	if (reason == ENOSYS)
		return g_strdup("this kernel or sandbox has no perf_event_open");
	return g_strdup_printf("perf_event_open: %s", g_strerror(reason));
}

static char *explain(Metric event, int reason)
{
	bool is_unknown =
	    reason == ENOENT || reason == ENODEV || reason == EOPNOTSUPP || reason == EINVAL;

	if (is_unknown && metrics[event].event.type == PERF_TYPE_HARDWARE)
		return g_strdup("the processor offers no counter that can sample it, as is usual in a "
		                "virtual machine. page-faults and context-switches need none");
	return counter_explain_refusal(reason, event == METRIC_CONTEXT_SWITCHES);
}

bool counter_init(Counter *counter, Metric event, int64_t period, GError **error)
{
	struct perf_event_attr *attributes = &counter->attributes;

	counter->event = event;
	counter->adapts = period == 0 && metrics[event].event.type == PERF_TYPE_SOFTWARE;
	*attributes = describe(event, period);
	/* A switch always happens in the kernel, so without that there would be none. */
	while ((counter->anchor_fd = counter_open(attributes, 0, -1)) < 0) {
		if (attributes->precise_ip > 0) {
			attributes->precise_ip--;
		} else if (event == METRIC_PAGE_FAULTS && !attributes->exclude_kernel) {
			attributes->exclude_kernel = 1;
		} else {
			g_autofree char *cause = explain(event, errno);
			g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot sample %s: %s",
			            metrics[event].name, cause);
			return false;
		}
	}
	return true;
}

void counter_clear(Counter *counter)
{
	close(counter->anchor_fd);
}
