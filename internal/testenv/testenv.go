// Package testenv lets a test depend on a program or a model that users may not have.
package testenv

import (
	"os"
	"testing"
)

// Need skips the test with the reason unless have is true. In CI, which
// installs everything, it fails instead.
func Need(t testing.TB, have bool, reason string) {
	t.Helper()
	switch {
	case have:
	case os.Getenv("CI") == "true":
		t.Fatal("required in CI: " + reason)
	default:
		t.Skip(reason)
	}
}
