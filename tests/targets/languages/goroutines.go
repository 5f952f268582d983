// usage: goroutines work [PROGRAM to run meanwhile] | park COUNT | contend COUNT SECONDS
// Each prints "ready" once it is under way. The first two run until they are killed.
package main

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	sink    interface{}
	counter int
	tasks   = []func(){compute, allocate, grow, readClock, signalSelf}

	ledger  sync.Mutex
	table   sync.RWMutex
	group   sync.WaitGroup
	changed = sync.NewCond(new(sync.Mutex))
	never   = make(chan int)
	full    = make(chan int)
)

func mix(value int) int {
	return value*value%7 + value%11 // in mix
}

//go:noinline
func compute() {
	for i := 0; i < 500000; i++ {
		counter += mix(i) // calls mix
	}
}

//go:noinline
func allocate() {
	var list []*[64]*int
	for i := 0; i < 3000; i++ {
		list = append(list, new([64]*int))
	}
	sink = list
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

// A new goroutine starts with a small stack, which the runtime has to move again and again.
//
//go:noinline
func grow() {
	done := make(chan int)
	for i := 0; i < 40; i++ {
		go func() { done <- descend(600) }()
		<-done
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 30000; i++ {
		counter += time.Now().Nanosecond()
	}
}

//go:noinline
func signalSelf() {
	for i := 0; i < 20; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	}
}

func spawn() {
	child, _ := syscall.ForkExec(os.Args[2], os.Args[2:], nil)
	syscall.Wait4(child, nil, 0, nil)
}

func receiver() { <-never }       // receives
func sender()   { full <- 1 }     // sends
func locker()   { ledger.Lock() } // locks
func reader()   { table.RLock() } // reads
func joiner()   { group.Wait() }  // joins
func sleeper()  { time.Sleep(time.Hour) }
func listener() { changed.L.Lock(); changed.Wait() } // listens
func selector() {
	select { // selects
	case <-never:
	case full <- 1:
	}
}

func park(count int) {
	ledger.Lock()
	table.Lock()
	group.Add(1)
	for i := 0; i < count; i++ {
		go receiver() // starts receivers
	}
	for _, parker := range []func(){sender, locker, locker, reader, joiner, sleeper, listener, selector} {
		go parker()
	}
	for all := make([]byte, 400*count+1<<16); ; time.Sleep(time.Millisecond) {
		stacks := all[:runtime.Stack(all, true)]
		if !bytes.Contains(stacks, []byte("[runnable")) && bytes.Count(stacks, []byte("[running")) == 1 {
			break
		}
	}
	runtime.GC()
	runtime.GC() // the second notes since when they have waited
}

// Four goroutines take turns to sleep with a mutex held. Returns their seconds of waiting for it.
func contend(seconds float64) float64 {
	var turn sync.Mutex
	var done sync.WaitGroup
	var waited int64
	began := time.Now()
	for i := 0; i < 4; i++ {
		done.Add(1)
		go func() {
			for time.Since(began).Seconds() < seconds {
				asked := time.Now()
				turn.Lock() // contends
				atomic.AddInt64(&waited, int64(time.Since(asked)))
				time.Sleep(3 * time.Millisecond)
				turn.Unlock()
				time.Sleep(time.Millisecond)
			}
			done.Done()
		}()
	}
	done.Wait()
	return time.Duration(waited).Seconds()
}

func main() {
	if os.Args[1] != "work" {
		count, _ := strconv.Atoi(os.Args[2])
		park(count)
	} else if len(os.Args) > 2 {
		tasks = append(tasks, spawn)
	}
	os.Stdout.WriteString("ready\n")
	switch os.Args[1] {
	case "work":
		for {
			for _, task := range tasks {
				task()
			}
		}
	case "park":
		time.Sleep(time.Hour)
	case "contend":
		seconds, _ := strconv.ParseFloat(os.Args[3], 64)
		os.Stdout.WriteString(strconv.FormatFloat(contend(seconds), 'f', 4, 64) + "\n")
	}
}
