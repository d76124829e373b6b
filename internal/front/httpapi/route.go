package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"reflect"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/store"
)

// A route is served, and described in /openapi.json, from the same types.
type route struct {
	pattern, summary string
	in, out          reflect.Type
	status           int
	maxBody          int64
	handle           func(request) (any, error)
}

// A request is what a handler works with. Most need only its context and path.
type request struct {
	*http.Request
	w    http.ResponseWriter
	body []byte
}

// Written is the result of a handler that wrote its own response.
type written struct{}

// None is the body of a request or a reply that has none.
type none struct{}

// on makes a route whose JSON body is In and whose reply is Out. A field of In
// with a query tag comes from the URL instead.
func on[In, Out any](pattern, summary string, handle func(request, In) (Out, error)) route {
	return route{pattern, summary, reflect.TypeFor[In](), reflect.TypeFor[Out](), http.StatusOK, 1 << 20, func(r request) (any, error) {
		var in In
		if err := r.decode(&in); err != nil {
			return nil, err
		}
		return handle(r, in)
	}}
}

func (r route) replying(status int) route { r.status = status; return r }

// large lets a route's body hold images.
func (r route) large() route { r.maxBody = 32 << 20; return r }

func (s *server) serve(route route, w http.ResponseWriter, r *http.Request) {
	body, err := readBody(w, r, route.maxBody)
	var result any
	if err == nil {
		result, err = route.handle(request{r, w, body})
	}
	if err != nil {
		s.fail(w, err)
	} else if _, done := result.(written); !done {
		s.reply(w, route.status, result)
	}
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(slowClient)) // fails only if the client has gone
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, failf(http.StatusRequestEntityTooLarge, "the body is over %d MiB", limit>>20)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, failf(http.StatusRequestTimeout, "the body took too long to arrive")
	case err != nil:
		return nil, badRequest("the body did not arrive whole")
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), control.SetReadDeadline(time.Time{})
}

func (r request) decode(into any) error {
	if len(bytes.TrimSpace(r.body)) > 0 {
		err := json.Unmarshal(r.body, into)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return badRequest("%s cannot be a %s", wrong.Field, wrong.Value)
		} else if err != nil {
			return badRequest("the body is not the JSON object expected: %v", err)
		}
	}
	for field, value := range reflect.ValueOf(into).Elem().Fields() {
		name := field.Tag.Get("query")
		if name == "" || r.URL.Query().Get(name) == "" {
			continue
		}
		if given := r.URL.Query().Get(name); value.Kind() == reflect.String {
			value.SetString(given)
		} else if json.Unmarshal([]byte(given), value.Addr().Interface()) != nil {
			return badRequest("%s cannot be %q", name, given)
		}
	}
	return nil
}

func (s *server) reply(w http.ResponseWriter, status int, value any) {
	s.replies[status/100].Add(1)
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(slowClient)) // these fail only if the client has gone
	if status == http.StatusNoContent {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
}

// A failure is an error as the API words it.
type failure struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    int     `json:"code"`
}

type errorReply struct {
	Error failure `json:"error"`
}

func (f failure) Error() string { return f.Message }

func failf(status int, format string, args ...any) failure {
	kind := map[int]string{http.StatusUnauthorized: "authentication_error", http.StatusTooManyRequests: "rate_limit_error", http.StatusGatewayTimeout: "timeout_error"}[status]
	if status >= http.StatusInternalServerError {
		kind = cmp.Or(kind, "server_error")
	}
	return failure{Message: fmt.Sprintf(format, args...), Type: cmp.Or(kind, "invalid_request_error"), Code: status}
}

func badRequest(format string, args ...any) error {
	return failf(http.StatusBadRequest, format, args...)
}

// refused is for an error that the request itself brought about. It passes nil on.
func refused(err error) error {
	if err == nil || errors.Is(err, store.ErrNotFound) {
		return err
	}
	return badRequest("%v", err)
}

func (s *server) failureOf(err error) failure {
	f, known := errors.AsType[failure](err)
	switch {
	case known:
	case errors.Is(err, store.ErrNotFound) || errors.Is(err, agent.ErrNoApproval):
		f = failf(http.StatusNotFound, "%v", err)
	case errors.Is(err, agent.ErrInput):
		f = failf(http.StatusBadRequest, "%v", err)
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		f = failf(http.StatusGatewayTimeout, "the request was given up: %v", err)
	default:
		slog.Error("a request failed", "error", err)
		f = failf(http.StatusInternalServerError, "%v", err)
	}
	f.Message = s.Agent.Redact(f.Message)
	return f
}

func (s *server) fail(w http.ResponseWriter, err error) {
	f := s.failureOf(err)
	if w.Header().Get("Retry-After") == "" {
		w.Header().Set("X-Should-Retry", "false") // Weft has retried already, and has kept the message
	}
	s.reply(w, f.Code, errorReply{f})
}
