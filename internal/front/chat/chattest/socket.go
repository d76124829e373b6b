package chattest

import (
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

// A socket is a client's WebSocket. Its fields are guarded by the fake's lock.
type socket struct {
	*websocket.Conn
	// deaf says that it stays open, and answers nothing.
	deaf bool
}

func accept(w http.ResponseWriter, r *http.Request) *socket {
	conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
	if err != nil {
		return nil
	}
	return &socket{Conn: conn}
}

func (s *socket) send(value any) {
	if !s.deaf && (s.SetWriteDeadline(time.Now().Add(time.Second)) != nil || s.WriteJSON(value) != nil) {
		s.Close()
	}
}

func (f *Fake) socketURL(path string) string { return "ws" + strings.TrimPrefix(f.URL, "http") + path }

// Deafen makes the open sockets of Slack or Discord stop answering, without closing them.
func (f *Fake) Deafen() {
	f.locked(func() {
		for _, s := range f.wire.(socketed).open() {
			s.deaf = true
		}
	})
}

// Sockets counts the open sockets of Slack or Discord.
func (f *Fake) Sockets() (n int) {
	f.locked(func() { n = len(f.wire.(socketed).open()) })
	return n
}

// Dismiss has Slack or Discord ask for a new connection, and leaves the old one for the client to close.
func (f *Fake) Dismiss() { f.locked(f.wire.(socketed).dismiss) }

// Forget has Slack give up on the events that wait, and Discord on its session.
func (f *Fake) Forget() { f.locked(f.wire.(socketed).forget) }

// Invoke runs a command from the menu of Slack or Discord, in a direct chat.
func (f *Fake) Invoke(from, command string) {
	f.locked(func() { f.wire.(socketed).invoke(f.nextID(), from, command) })
}

type socketed interface {
	open() []*socket
	dismiss()
	forget()
	invoke(id, from, command string)
}
