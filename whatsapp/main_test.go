package main

import (
	"strings"
	"testing"
)

// This opens whatsmeow's real store on SQLite without cgo, twice, and goes no further than that.
func TestServingWithoutAPhoneSaysHowToLinkOne(t *testing.T) {
	t.Chdir(t.TempDir())
	for range 2 {
		if err := run(t.Context(), "serve"); err == nil || !strings.Contains(err.Error(), "weft pair whatsapp") {
			t.Fatal(err)
		}
	}
}
