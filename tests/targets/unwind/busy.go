// Goroutines that compute, allocate, grow their stacks and sleep. usage: busy SECONDS
package main

import (
	"os"
	"sort"
	"strconv"
	"sync"
	"time"
)

//go:noinline
func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

//go:noinline
func shuffle(count int) int {
	words := map[string]int{}
	keys := []string{}
	for i := 0; i < count; i++ {
		key := strconv.Itoa(i * 7919 % count)
		words[key] = i
		keys = append(keys, key)
	}
	sort.Strings(keys)
	return len(words)
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for began := time.Now(); time.Since(began).Seconds() < seconds; {
		var group sync.WaitGroup
		group.Add(2)
		go func() { fib(27); group.Done() }()
		go func() { shuffle(10000); time.Sleep(time.Millisecond); group.Done() }()
		group.Wait()
	}
}
