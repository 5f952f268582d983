// Built with goroutines.go, it adds C code to the work: called by Go, calling back, and in a thread
// of its own.
package main

/*
#include <pthread.h>

extern void calledBack(int depth);

__attribute__((noinline, weak)) void spin_in_c(void)
{
	for (volatile int i = 0; i < 500000; i++)
		continue;
}

__attribute__((noinline, weak)) void enter_c(int depth)
{
	spin_in_c();
	calledBack(depth);
	__asm__ volatile("");
}

__attribute__((weak)) void *run_c_thread(void *unused)
{
	enter_c(0);
	return unused;
}

__attribute__((weak)) void start_c_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, 0, run_c_thread, 0);
	pthread_join(thread, 0);
}
*/
import "C"

//export calledBack
func calledBack(depth C.int) {
	compute()
	if depth > 0 {
		C.enter_c(depth - 1)
	}
}

//go:noinline
func callC() { C.enter_c(1) }

func init() {
	tasks = append(tasks, callC, func() { C.start_c_thread() })
}
