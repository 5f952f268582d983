// Spends its time in the standard library, from one line.
package main

import (
	"crypto/sha256"
	"fmt"
)

var sum [32]byte

//go:noinline
func add_up(data []byte) {
	for {
		sum = sha256.Sum256(data) // HOT
	}
}

func main() {
	fmt.Println("ready")
	add_up(make([]byte, 1<<20))
}
