package llmtest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weft/internal/llm"
)

// Key is the only key that the fakes accept.
const Key = "sk-fake-0123456789abcdefghij"

// A Server is a fake provider. It closes when its test ends.
type Server struct {
	// URL is the base URL, and Model a name that Weft routes to this dialect.
	URL, Model string

	keyVar  string
	dialect dialect
	// documents are the answers to a GET, by path.
	documents map[string]string
	script    Script
	window    atomic.Int64
	closing   chan struct{}

	mu       sync.Mutex
	requests []Request
	refusals []string
}

// A dialect is one provider's side of the wire.
type dialect interface {
	// accept checks a request, and returns it with the writer of its answer.
	accept(r *http.Request, body []byte) (Request, func(*events, Response), *fault)
	overflow(tokens, window int) *fault
	errorBody(*fault) any
}

// A fault is an error as a provider reports it.
type fault struct {
	status  int
	message string
	code    string
}

func invalid(format string, args ...any) *fault {
	return &fault{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

func start(t testing.TB, s *Server, path string) *Server {
	s.closing = make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	s.URL = server.URL + path
	return s
}

// Env returns the variables that point Weft at this server.
func (s *Server) Env() []string {
	return []string{"WEFT_MODEL=" + s.Model, "WEFT_BASE_URL=" + s.URL, s.keyVar + "=" + Key}
}

// SetWindow makes the server refuse longer requests, at four bytes a token.
func (s *Server) SetWindow(tokens int) { s.window.Store(int64(tokens)) }

// Requests returns the requests that reached the script, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns the reason for each request that did not reach the script.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if document, ok := s.documents[r.URL.Path]; ok && r.Method == http.MethodGet {
		fmt.Fprint(w, document)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client went away
	}
	tokens := len(body) / 4
	req, answer, refusal := s.dialect.accept(r, body)
	if window := int(s.window.Load()); refusal == nil && window > 0 && tokens > window {
		refusal = s.dialect.overflow(tokens, window)
	}
	s.mu.Lock()
	if refusal != nil {
		s.refusals = append(s.refusals, refusal.message)
		s.mu.Unlock()
		s.fail(w, refusal)
		return
	}
	req.Body = body
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	resp := complete(s.script(req), tokens)
	if resp.Delay > 0 {
		s.wait(r, time.After(resp.Delay))
	}
	if resp.Status != 0 {
		if resp.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.FormatFloat(resp.RetryAfter.Seconds(), 'f', -1, 64))
		}
		s.fail(w, &fault{status: resp.Status, message: cmp.Or(resp.Error, http.StatusText(resp.Status))})
		return
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	answer(&events{w}, resp)
	if resp.Hang {
		_ = http.NewResponseController(w).Flush() // fails only if the client has gone
		s.wait(r, nil)
	}
}

func (s *Server) wait(r *http.Request, until <-chan time.Time) {
	select {
	case <-until:
	case <-r.Context().Done():
	case <-s.closing:
	}
}

func (s *Server) fail(w http.ResponseWriter, f *fault) {
	if f.status == http.StatusOK {
		(&events{w}).send("error", "%s", s.dialect.errorBody(f))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.status)
	_ = json.NewEncoder(w).Encode(s.dialect.errorBody(f))
}

// complete fills in what a script left out, and halves the arguments that a cut falls in.
func complete(resp Response, tokens int) Response {
	size := len(resp.Text) + len(resp.Thinking)
	resp.Calls = slices.Clone(resp.Calls)
	for i := range resp.Calls {
		call := &resp.Calls[i]
		call.ID = cmp.Or(call.ID, "call_"+rand.Text())
		size += len(call.Arguments)
		if resp.unfinished() && i == len(resp.Calls)-1 {
			call.Arguments = halves(call.Arguments)[0]
		}
	}
	resp.Stop = cmp.Or(resp.Stop, llm.StopEnd)
	resp.Usage = cmp.Or(resp.Usage, llm.Usage{Input: tokens, Output: size/4 + 1})
	return resp
}

// halves splits s in two, so that a reader must join pieces.
func halves(s string) [2]string {
	runes := []rune(s)
	return [2]string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// pieces is halves without the empty ones.
func pieces(s string) []string {
	both := halves(s)
	return slices.DeleteFunc(both[:], func(piece string) bool { return piece == "" })
}

// events writes a stream.
type events struct{ w io.Writer }

func (e *events) send(name, format string, args ...any) {
	if name != "" {
		fmt.Fprintf(e.w, "event: %s\n", name)
	}
	fmt.Fprintf(e.w, "data: "+format+"\n\n", args...)
}

func quote(v any) []byte {
	data, _ := json.Marshal(v) // only strings and plain structs come here
	return data
}

// strict decodes as the real services do: an unknown field is an error.
func strict(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// A content is a string or a list of blocks; a string reads as one text block.
type content[B any] []B

func (c *content[B]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte(`[{"type":"text","text":`), data, []byte(`}]`))
	}
	return strict(data, (*[]B)(c))
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

// identifier reports whether s matches ^[a-zA-Z0-9_-]{1,limit}$.
func identifier(s string, limit int) bool {
	return s != "" && len(s) <= limit && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

func checkTools(tools []llm.ToolSpec, nameLimit int) *fault {
	for i, tool := range tools {
		var schema struct {
			Type                string
			AnyOf, OneOf, AllOf []any
		}
		switch {
		case !identifier(tool.Name, nameLimit):
			return invalid("tools.%d.name: String should match pattern '^[a-zA-Z0-9_-]{1,%d}$'", i, nameLimit)
		case slices.ContainsFunc(tools[:i], func(t llm.ToolSpec) bool { return t.Name == tool.Name }):
			return invalid("tools: Tool names must be unique.")
		case json.Unmarshal(tool.Schema, &schema) != nil || schema.Type != "object" || len(schema.AnyOf)+len(schema.OneOf)+len(schema.AllOf) > 0:
			return invalid("tools.%d: the schema must be of type 'object', with no anyOf, oneOf or allOf at the top level", i)
		}
	}
	return nil
}

// checkPairs demands that each call has exactly one result, ahead of any other message.
func checkPairs(messages []llm.Message) *fault {
	var open []string
	for _, m := range messages {
		if m.Role == llm.Tool {
			at := slices.Index(open, m.CallID)
			if at < 0 {
				return invalid("unexpected tool result %q: each result must answer a call in the previous message", m.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range m.Calls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return invalid("tool call ids were found without results immediately after: %s", strings.Join(open, ", "))
	}
	return nil
}

func checkImage(image llm.Image) *fault {
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType) ||
		http.DetectContentType(image.Data) != image.MediaType {
		return invalid("the image is not a JPEG, PNG, GIF or WebP that matches its media type %q", image.MediaType)
	}
	return nil
}
