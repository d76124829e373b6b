//go:build !linux

package memory

// A notifier does not exist on this system, so every search sweeps.
type notifier struct{}

func newNotifier() *notifier      { return nil }
func (*notifier) add(string) bool { return false }
func (*notifier) fired() bool     { return true }
func (*notifier) close()          {}
