/* Runs a recording: wires the stages together, and traces only while it should be collecting.
 * All of this is for the main thread. */
#pragma once

#include "launch/launch.h"
#include "record/collector.h"
#include "record/control.h"
#include "record/ctl_socket.h"
#include "record/probing.h"
#include "record/target.h"
#include "trace/tracer.h"
#include "unwind/unwinder.h"

/* Calls that attach to the target can take long. Meanwhile they call `tell` often, unless it is
 * NULL, with what probing_activity() gives. `tell` must not call the recording. */
typedef struct {
	void (*tell)(void *context, const char *activity);
	void *context;
} WaitListener;

typedef struct {
	/* For the caller to read. */
	Collector *collector;
	Probing *probing;
	RecordTarget target;
	int poll_fd;     /* readable when recording_service() has work */
	GError *error;   /* why the recording has failed, and so is over; or NULL */
	char *complaint; /* after the end: why a probe's pattern has matched nothing, or NULL */

	/* Private. */
	const RecordOptions *options;
	Launch *launch;
	WaitListener listener;
	ModuleSet *modules;
	Unwinder *live_unwinder;
	Tracer *tracer; /* NULL while not collecting */
	int wake_fd;
	CtlServer ctl;
	int64_t begin_ns;
	int64_t end_ns; /* NEVER until the duration has started */
	bool paused, suspended, over;
	atomic_bool has_attached; /* in order to collect, and not just to see that it can */
	bool refuses_probes;      /* the target refused them, so it is only sampled */
} Recording;

/* Whether the machine offers what the options need. Call it before touching the target. */
bool recording_check(const RecordOptions *options, GError **error);

/* Claims the output, then attaches to options->pid or executes `launch`. An earlier profile is set
 * aside only once nothing can refuse the target any more. A failure after the command was executed
 * gives a recording that has failed, not NULL. `options` and `launch` must outlive it. */
Recording *recording_start(const RecordOptions *options, Launch *launch, WaitListener listener,
                           GError **error);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/* Call it when `poll_fd` is readable, or after the milliseconds that it last returned. */
int recording_service(Recording *recording);

/* PHASE_SAVED once the recording's time is up, the target has ended, or saving has failed. */
ControlPhase recording_phase(const Recording *recording);

/* A paused target is not traced. Resuming also ends a delay. */
void recording_set_paused(Recording *recording, bool paused);

/* A stopped tracer would halt its target at the next signal, so let go before suspending. */
void recording_set_suspended(Recording *recording, bool suspended);

/* As Control.set_probed. */
bool recording_set_probed(Recording *recording, const ProbeTarget *target, bool probed,
                          GError **error);

/* Lets the target go and completes the profile, unless that is done. False if anything failed. */
bool recording_finish(Recording *recording, GError **error);

/* Whether the launched command has yet to end. After that, `target` has its wait status. */
bool recording_command_runs(Recording *recording);

/* Whether the launched command is stopped by job control, as far as tracing shows. */
bool recording_command_is_suspended(const Recording *recording);
