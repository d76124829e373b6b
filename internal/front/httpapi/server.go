// Package httpapi is the HTTP front.
package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/text"
)

// Options are what a server is built from.
type Options struct {
	Agent *agent.Agent
	// Token gives its holder the owner's rights.
	Token string
}

type server struct {
	Options
}

// New returns a server that is ready to serve a listener.
func New(options Options) *http.Server {
	s := &server{options}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", s.handle(health))
	routes.HandleFunc("POST /v1/memory/search", s.private(s.handle(s.searchMemory)))
	return &http.Server{Handler: s.guard(routes), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
}

// guard keeps web pages elsewhere from using the owner's browser to reach the
// server. Such a page can point a name of its own here, but not an address.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := r.Host
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		_, notAddress := netip.ParseAddr(strings.Trim(host, "[]"))
		origin, err := url.Parse(r.Header.Get("Origin"))
		if notAddress != nil && !strings.EqualFold(host, "localhost") || err != nil || origin.String() != "" && !strings.EqualFold(origin.Host, r.Host) {
			s.fail(w, &failure{http.StatusForbidden, "this Host or Origin is not Weft's own"})
			return
		}
		next.ServeHTTP(w, r)
	})
}

// private asks for the token, from loopback too: behind a proxy, everyone comes from there.
func (s *server) private(next http.HandlerFunc) http.HandlerFunc {
	want := sha256.Sum256([]byte(s.Token))
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(token)))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			s.fail(w, &failure{http.StatusUnauthorized, "send the header Authorization: Bearer TOKEN, with the WEFT_API_TOKEN from the home's .env"})
			return
		}
		next(w, r)
	}
}

// A failure is an error with its HTTP status.
type failure struct {
	status  int
	message string
}

func (f *failure) Error() string { return f.message }

func badRequest(format string, args ...any) error {
	return &failure{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// handle answers with the JSON of what work returns, or with its error.
func (s *server) handle(work func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		if value, err := work(r); err != nil {
			s.fail(w, err)
		} else {
			writeJSON(w, http.StatusOK, value)
		}
	}
}

func (s *server) fail(w http.ResponseWriter, err error) {
	var body struct {
		Error struct {
			Message string `json:"message"`
			Type    string `json:"type"`
			Code    int    `json:"code"`
		} `json:"error"`
	}
	e := &body.Error
	e.Message, e.Type, e.Code = s.Agent.Redact(err.Error()), "server_error", http.StatusInternalServerError
	if f, ok := errors.AsType[*failure](err); ok {
		if e.Type, e.Code = "invalid_request_error", f.status; f.status == http.StatusUnauthorized {
			e.Type = "authentication_error"
		}
	}
	writeJSON(w, e.Code, body)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}

const maxBody = 1 << 20

func readJSON(r *http.Request, into any) error {
	err := json.NewDecoder(text.Reader(r.Body)).Decode(into)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &failure{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d MiB", tooLarge.Limit>>20)}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return badRequest("%s cannot be a %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return badRequest("the body is not a JSON object: %v", err)
	}
	return nil
}

func health(*http.Request) (any, error) {
	return struct {
		Status string `json:"status"`
	}{"ok"}, nil
}
