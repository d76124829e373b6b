package httpapi

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// A stream sends server-sent events. Its headers wait for the first, so that
// an early failure is still an HTTP error.
type stream struct {
	w  http.ResponseWriter
	mu sync.Mutex
	// alive sends a comment after a silence, as proxies drop a quiet connection.
	alive        *time.Timer
	begun, ended bool
}

const keepAlive = 15 * time.Second

func newStream(w http.ResponseWriter) *stream {
	s := &stream{w: w}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alive = time.AfterFunc(keepAlive, func() { s.write(": waiting\n\n") })
	return s
}

// send writes one event. Fields, if any, are whole lines such as "event: error\n".
func (s *stream) send(fields string, value any) {
	data, _ := json.Marshal(value) // the API's own types never fail
	s.write(fields + "data: " + string(data) + "\n\n")
}

// write ignores failure: the server then ends the request's context.
func (s *stream) write(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("Cache-Control", "no-cache")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	s.alive.Reset(keepAlive)
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(slowClient))
	_, _ = s.w.Write([]byte(text))
	_ = control.Flush()
}

// abandon ends a stream that has sent nothing, and reports whether that was so.
func (s *stream) abandon() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = !s.begun
	return s.ended
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alive.Stop()
	s.ended = true
}
