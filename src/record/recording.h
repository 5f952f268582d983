/* Runs a recording: wires the stages together, and traces only while it should be collecting.
 * All of this is for the main thread. */
#pragma once

#include "launch/launch.h"
#include "record/collector.h"
#include "record/control.h"

typedef struct Recording Recording;

/* Calls that attach to the target can take long. Meanwhile they call `tell` often, unless it is
 * NULL, with what recording_activity() gives. `tell` must not call the recording. */
typedef struct {
	void (*tell)(void *context, const char *activity);
	void *context;
} WaitListener;

/* Whether the machine offers what the options need. Call it before touching the target. */
bool recording_check(const RecordOptions *options, GError **error);

/* Claims the output, then attaches to options->pid or executes `launch`. An earlier profile is set
 * aside only once nothing can refuse the target any more. A failure after the command was executed
 * gives a recording that has failed, not NULL. `options` and `launch` must outlive it. */
Recording *recording_start(const RecordOptions *options, Launch *launch, WaitListener listener,
                           GError **error);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/* Call recording_service when this is readable, or after the milliseconds that it returned. */
int recording_fd(const Recording *recording);
int recording_service(Recording *recording);

/* PHASE_SAVED once the recording's time is up, the target has ended, or saving has failed. */
ControlPhase recording_phase(const Recording *recording);

/* A failed recording is over, and recording_finish says why. */
bool recording_has_failed(const Recording *recording);

/* A paused target is not traced. Resuming also ends a delay. */
void recording_set_paused(Recording *recording, bool paused);

/* A stopped tracer would halt its target at the next signal, so let go before suspending. */
void recording_set_suspended(Recording *recording, bool suspended);

/* As Control.set_probed. */
bool recording_set_probed(Recording *recording, const char *module, uint64_t address, bool probed,
                          GError **error);

/* What sampling is waiting for, in the user's words, or NULL. Free it. */
char *recording_activity(const Recording *recording);

/* What the user should be told at once, or NULL. Free it. */
char *recording_take_warning(Recording *recording);

/* After the end: why a probe's pattern has matched nothing, or NULL. The profile is whole. */
const char *recording_complaint(const Recording *recording);

/* After recording_finish: why a program that was run later had no probes, or NULL. */
const char *recording_refusal(const Recording *recording);

/* Lets the target go and completes the profile, unless that is done. False if anything failed. */
bool recording_finish(Recording *recording, GError **error);

/* Whether the launched command has ended, and its wait status. Does not block. */
bool recording_command_ended(Recording *recording, int *wait_status);

/* Whether the launched command is stopped by job control, as far as tracing shows. */
bool recording_command_is_suspended(const Recording *recording);

Collector *recording_collector(const Recording *recording);
