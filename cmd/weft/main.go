// Weft is a personal AI agent that remembers. Run `weft help` for its commands.
package main

import (
	"os"

	"example.com/weft"
)

func main() { os.Exit(weft.Main(weft.Options{})) }
