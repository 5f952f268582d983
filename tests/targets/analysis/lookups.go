// A loop whose time goes into the runtime's maps.
package main

import "time"

type table[K comparable] struct{ entries map[K]int }

//go:noinline
func (t *table[K]) search(keys []K) (found int) {
	for _, key := range keys {
		found += t.entries[key] // FIND
	}
	return found
}

func main() {
	t, keys := table[float64]{map[float64]int{}}, []float64{}
	for key := 0.0; key < 20000; key++ {
		t.entries[key], keys = 1, append(keys, key)
	}
	for start := time.Now(); time.Since(start) < 750*time.Millisecond; {
		t.search(keys)
	}
}
