// Builds trees on two goroutines for the given number of seconds, so that the collector, the
// scheduler and stack growth all run.
package main

import (
	"os"
	"strconv"
	"time"
)

type node struct{ left, right *node }

//go:noinline
func grow(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{grow(depth - 1), grow(depth - 1)}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	end := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	for time.Now().Before(end) {
		trees := make(chan *node)
		go func() { trees <- grow(15) }()
		grow(15)
		<-trees
	}
}
