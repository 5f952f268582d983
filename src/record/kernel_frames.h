/* What the kernel's own call chain tells of a sample that the kernel's timer took. */
#pragma once

#include "sample/capture/capture.h"

typedef struct {
	Module *kernel, *exec, *exit;
} KernelModules;

/* Not while a tracer uses the set. */
KernelModules kernel_modules_init(ModuleSet *modules);

/* For an unwound CAPTURE_TIMER. Names the sample's system call, and gives it the frame of an exec
 * or an exit, during which a thread has no stack of its own. */
void kernel_frames_interpret(const KernelModules *modules, Capture *capture);
