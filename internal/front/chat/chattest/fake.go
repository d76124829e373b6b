// Package chattest runs fakes of the chat services on loopback.
//
// A fake refuses what the real service is documented to refuse, and notes as
// a breach what the service would take but Weft must never do, such as leaving
// previews on. It reads requests with types of its own.
package chattest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Said is a message from a person. Ids are numbers, and a group's starts with 9.
type Said struct {
	From, Group, Thread, Text string
	Mention, Forwarded        bool
	// File is sent if it has a name. Link, if set, is given as its address, and Size as its size.
	FileName string
	File     []byte
	Link     string
	Size     int
	Voice    bool
	Album    string
	// History marks what WhatsApp replays of an account's past, and To is whom the owner wrote to there.
	History bool
	To      string
}

func (s Said) chat() string {
	if s.Group != "" {
		return s.Group
	}
	return s.From
}

// Sent is a message from the bot, as it stands now.
type Sent struct {
	// Chat is the group's id, or the person's.
	ID, Chat, Thread string
	// Text is what a reader sees of Raw.
	Raw, Text string
	// Buttons holds each button's data by its label.
	Buttons  map[string]string
	FileName string
	File     []byte
	Edits    int
	At       time.Time
}

// A Fault is how a request fails.
type Fault int

// The faults. Only with Unanswered does the request take effect.
const (
	None Fault = iota
	Flood
	BadGateway
	Dropped
	Unanswered
	// Rejected is a refusal of the message's formatting.
	Rejected
	// Conflict is Telegram's answer to a second poller.
	Conflict
)

// A Fake is one service.
type Fake struct {
	Name, URL string
	// Env holds the tokens.
	Env  []string
	wire wire

	mu       sync.Mutex
	changed  chan struct{}
	closed   chan struct{}
	lastID   int
	sent     []*Sent
	files    map[string][]byte
	counts   map[string]int
	breaches []string
	fault    func(op string) Fault
}

// A wire is what differs between the services. All but serve are called with the lock held.
type wire interface {
	serve(w http.ResponseWriter, r *http.Request, fault Fault)
	// op names a request: "send" for a new text, "poll", or the service's own name for it.
	op(r *http.Request) string
	say(id string, s Said)
	press(id, from string, on Sent, data string)
	drop()
}

func start(t testing.TB, name string, env []string, build func(*Fake) wire) *Fake {
	f := &Fake{Name: name, Env: env, lastID: 1000, changed: make(chan struct{}), closed: make(chan struct{}), files: map[string][]byte{}, counts: map[string]int{}}
	f.wire = build(f)
	server := httptest.NewServer(http.HandlerFunc(f.serve))
	f.URL = server.URL
	t.Cleanup(func() {
		close(f.closed)
		f.Drop()
		server.Close()
		if len(f.breaches) > 0 {
			t.Errorf("%s was misused: %q", name, f.breaches[:min(len(f.breaches), 5)])
		}
	})
	return f
}

func (f *Fake) serve(w http.ResponseWriter, r *http.Request) {
	op, fault := f.wire.op(r), None
	f.locked(func() {
		if f.counts[op]++; f.fault != nil {
			fault = f.fault(op)
		}
	})
	switch fault {
	case BadGateway:
		http.Error(w, "<html>502 Bad Gateway</html>", http.StatusBadGateway)
	case Unanswered:
		f.wire.serve(httptest.NewRecorder(), r, None)
		fallthrough
	case Dropped:
		panic(http.ErrAbortHandler)
	default:
		f.wire.serve(w, r, fault)
	}
}

// locked runs work with the lock held, and then wakes whoever waits.
func (f *Fake) locked(work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work()
	close(f.changed)
	f.changed = make(chan struct{})
}

// await returns once ready, which is called with the lock held, reports true.
func (f *Fake) await(r *http.Request, patience time.Duration, ready func() bool) {
	for timeout := time.After(patience); ; {
		f.mu.Lock()
		done, changed := ready(), f.changed
		f.mu.Unlock()
		if done {
			return
		}
		select {
		case <-changed:
			continue
		case <-timeout:
		case <-r.Context().Done():
		case <-f.closed:
		}
		return
	}
}

func (f *Fake) nextID() string {
	f.lastID++
	return strconv.Itoa(f.lastID + 1e15) // one length, so ids sort as text
}

// Later has the ids that follow come that much later, by the clock in Discord's ids.
func (f *Fake) Later(by time.Duration) { f.locked(func() { f.lastID += int(by.Milliseconds()) << 22 }) }

func (f *Fake) breach(format string, args ...any) {
	f.breaches = append(f.breaches, fmt.Sprintf(format, args...))
}

func (f *Fake) add(m Sent) *Sent {
	if m.At = time.Now(); m.ID == "" {
		m.ID = f.nextID()
	}
	f.sent = append(f.sent, &m)
	return &m
}

func (f *Fake) find(id string) *Sent {
	for _, m := range slices.Backward(f.sent) {
		if m.ID == id {
			return m
		}
	}
	return nil
}

func (f *Fake) remove(id string) {
	f.sent = slices.DeleteFunc(f.sent, func(m *Sent) bool { return m.ID == id })
}

// Say delivers a person's message, and returns its id.
func (f *Fake) Say(s Said) (id string) {
	f.locked(func() { id = f.nextID() })
	f.Repeat(id, s)
	return id
}

// Repeat delivers a message again.
func (f *Fake) Repeat(id string, s Said) {
	f.locked(func() {
		if f.files[id] = s.File; s.Size == 0 {
			s.Size = len(s.File)
		}
		if s.Link == "" {
			s.Link = f.URL + "/files/" + id
		}
		f.wire.say(id, s)
	})
}

// Press presses a message's button.
func (f *Fake) Press(from string, on Sent, label string) {
	f.locked(func() { f.wire.press(f.nextID(), from, on, on.Buttons[label]) })
}

// Drop cuts the open sockets and polls.
func (f *Fake) Drop() { f.locked(f.wire.drop) }

// Fail has fault decide the fate of each later request. It is never called concurrently.
func (f *Fake) Fail(fault func(op string) Fault) { f.locked(func() { f.fault = fault }) }

// Sent lists the bot's messages that have not been deleted.
func (f *Fake) Sent() (list []Sent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.sent {
		list = append(list, *m)
	}
	return list
}

// Count says how often an operation was asked for.
func (f *Fake) Count(op string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts[op]
}

// object is JSON on its way out.
type object = map[string]any

func respond(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client may have been killed
}

// upload returns the file in a form's field.
func upload(r *http.Request, field string) (name string, data []byte) {
	file, header, err := r.FormFile(field)
	if err != nil {
		return "", nil
	}
	defer file.Close()
	data, _ = io.ReadAll(file)
	return header.Filename, data
}

func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

func isGroup(chat string) bool { return chat != "" && chat[0] == '9' }
