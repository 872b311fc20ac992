package main

type burrow struct{ depth uint64 }

func dig(depth uint64) uint64 {
	return shovel(depth) + 1 // @dig
}

//go:noinline
func shovel(depth uint64) uint64 {
	for i := uint64(0); i < 60000000; i++ {
		depth = depth*6364136223846793005 + i
	}
	return depth
}

//go:noinline
func (b *burrow) deepen() {
	b.depth = dig(b.depth) // @deepen
}

func main() {
	new(burrow).deepen() // @main
}
