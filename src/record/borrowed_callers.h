/* While Go grows a stack, nothing in a sample of the kernel's timer leads to the goroutine. A stop
 * does, but an interrupt skids to system calls. So the timer says how much time goes where in the
 * growth, and its samples borrow their callers from the thread's last stop there. */
#pragma once

#include "sample/capture/capture.h"

typedef struct {
	pid_t tid;
	GArray *callers; /* ChainFrame */
	int loans_left;
} CallerLender;

/* Starts as all zeros. Threads whose ids collide take turns. */
typedef struct {
	CallerLender lenders[256];
} BorrowedCallers;

void borrowed_callers_clear(BorrowedCallers *borrowed);

/* For each capture that has just been unwound: keeps its callers, or completes its chain. */
void borrowed_callers_apply(BorrowedCallers *borrowed, const Capture *capture);
