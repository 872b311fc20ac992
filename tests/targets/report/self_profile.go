// Writes a CPU and a heap profile of itself, with Go's own runtime.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func main() {
	cpu, _ := os.Create("cpu.pprof")
	if pprof.StartCPUProfile(cpu) != nil {
		os.Exit(1)
	}
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		kept = append(kept, make([]byte, fibonacci(28)))
	}
	pprof.StopCPUProfile()
	runtime.GC()
	heap, _ := os.Create("heap.pprof")
	if pprof.WriteHeapProfile(heap) != nil {
		os.Exit(1)
	}
}
