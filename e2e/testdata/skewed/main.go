// Skewed is Weft with a clock that tests can move: the file that CLOCK names
// holds how far it is off.
package main

import (
	"os"
	"time"

	"example.com/weft"
)

func now() time.Time {
	written, _ := os.ReadFile(os.Getenv("CLOCK")) // until there is one, the clock is right
	off, _ := time.ParseDuration(string(written))
	return time.Now().Add(off)
}

func main() { os.Exit(weft.Main(weft.Options{Now: now})) }
