package memory

import "golang.org/x/sys/unix"

// A notifier is an inotify queue that is read only when asked. The kernel
// queues an event before the write that caused it returns, so an empty queue
// proves that nothing changed; a watcher that delivers on a channel could not.
type notifier struct{ fd int }

// newNotifier returns nil if the system has no more to give.
func newNotifier() *notifier {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &notifier{fd}
}

func (n *notifier) add(dir string) bool {
	const changes = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	_, err := unix.InotifyAddWatch(n.fd, dir, changes)
	return err == nil
}

// fired empties the queue and reports whether it held anything.
func (n *notifier) fired() (fired bool) {
	var events [4096]byte
	for {
		if size, err := unix.Read(n.fd, events[:]); size <= 0 {
			return fired || err != unix.EAGAIN
		}
		fired = true
	}
}

func (n *notifier) close() { _ = unix.Close(n.fd) }
