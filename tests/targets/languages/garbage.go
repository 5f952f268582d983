// As garbage.py.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"unsafe"
)

type node struct{ left, right *node }

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

func cpuTime() float64 {
	const processClock = 2
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, processClock, uintptr(unsafe.Pointer(&now)), 0)
	return float64(now.Nano()) / 1e9
}

var kept *node
var sum int

func play(seconds float64) {
	var first, last runtime.MemStats
	var longest uint64
	runtime.ReadMemStats(&first)
	began, collecting := cpuTime(), 0.0
	for cpuTime() < began+seconds {
		for i := 0; i < 20000000; i++ {
			sum += i % 7
		}
		before := cpuTime()
		runtime.GC()
		collecting += cpuTime() - before
	}
	runtime.ReadMemStats(&last)
	for cycle := first.NumGC; cycle < last.NumGC; cycle++ {
		if last.PauseNs[cycle%256] > longest {
			longest = last.PauseNs[cycle%256]
		}
	}
	fmt.Println(last.NumGC-first.NumGC, float64(last.PauseTotalNs-first.PauseTotalNs)/1e9,
		float64(longest)/1e9, 100*collecting/(cpuTime()-began))
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	kept = tree(19)
	debug.SetGCPercent(-1)
	runtime.GC()
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		play(seconds)
	}
}
