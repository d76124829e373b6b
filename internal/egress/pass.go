package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/idna"

	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// A Pass is one tool call's right to reach addresses that a model or a child chooses.
type Pass struct {
	Conversation, Tool string
	// Permit judges each request, redirects too, before its host is so much as looked up.
	Permit func(context.Context, Request) error
	// Private lists the hosts that may have private addresses.
	Private []string
	// Endpoint is an address that the owner configured for this tool. It needs no permit.
	Endpoint string
}

// A Request is what a Pass is asked to permit.
type Request struct {
	Method string
	URL    *url.URL
	// Secret names the brokered secret that the request would carry.
	Secret string
}

// The limits on a tool's requests, and on its children's.
const (
	MaxBody         = 16 << 20
	requestTime     = 30 * time.Second
	maxRedirects    = 5
	toolsAMinute    = 60
	childrenAMinute = 1200
)

// Client returns a client that reaches what the pass permits, within the limits.
func (g *Gate) Client(pass Pass) *http.Client {
	return &http.Client{
		Transport: limited{passage{g.ready(), pass, &g.tools, toolsAMinute}},
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return fmt.Errorf("more than %d redirects", maxRedirects)
			}
			return nil
		},
	}
}

// A passage is a Pass in use.
type passage struct {
	*Gate
	Pass
	window *window
	rate   int
}

// admit runs every check, then has send reach the address, and audits the
// outcome. Checked says that the address is still to be proved public.
func (p passage) admit(ctx context.Context, r Request, send func(checked bool) error) (err error) {
	began := time.Now()
	defer func() { p.audit(r, began, err) }()
	if r.URL.Scheme != "http" && r.URL.Scheme != "https" {
		return Refusal{"only http and https addresses can be reached"}
	}
	// The transport would do this after the checks, and could turn a harmless name into another.
	if name, err := idna.Lookup.ToASCII(r.URL.Hostname()); !isASCII(r.URL.Host) && (err != nil || name != r.URL.Hostname()) {
		return Refusal{"write the host's name in ASCII: " + name}
	}
	own := origin(r.URL) == originOf(p.Endpoint)
	if !own {
		if err := p.Permit(ctx, r); err != nil {
			return Refusal{err.Error()}
		}
	}
	if !p.window.take(time.Now(), p.rate) {
		return Refusal{fmt.Sprintf("the limit of %d requests a minute is reached; wait a little", p.rate)}
	}
	if own || Listed(p.Private, r.URL) {
		return send(false)
	}
	proxy, err := p.upstream(r.URL)
	if proxy != nil {
		err = p.checkForProxy(ctx, r.URL.Hostname())
	}
	if err != nil {
		return err
	}
	return send(proxy == nil)
}

func isASCII(s string) bool {
	for _, c := range []byte(s) {
		if c >= 0x80 {
			return false
		}
	}
	return true
}

func (p passage) transport(checked bool) *http.Transport {
	if checked {
		return p.checked
	}
	return p.open
}

func (p passage) audit(r Request, began time.Time, err error) {
	if p.Audit == nil {
		return
	}
	row := store.AuditRow{
		Time: began, Duration: time.Since(began), Conversation: p.Conversation, Name: p.Tool, Action: store.ActionNetwork, Outcome: store.OutcomeSuccess,
		Arguments: store.AuditArguments(struct {
			Method string `json:"method"`
			URL    string `json:"url"`
			Secret string `json:"secret,omitempty"`
		}{r.Method, text.Head(r.URL.Redacted(), 2048), r.Secret}),
	}
	if errors.As(err, &Refusal{}) {
		row.Action, row.Outcome, row.Reason = store.ActionBlocked, store.OutcomeBlocked, err.Error()
	} else if err != nil {
		row.Outcome, row.Reason = store.OutcomeError, err.Error()
	}
	p.Audit(row)
}

// limited bounds the time and the size of each request. The time starts once it is permitted.
type limited struct{ passage }

func (l limited) RoundTrip(req *http.Request) (response *http.Response, err error) {
	err = l.admit(req.Context(), Request{Method: req.Method, URL: req.URL}, func(checked bool) (err error) {
		ctx, cancel := context.WithTimeoutCause(req.Context(), requestTime, fmt.Errorf("no whole reply within %s", requestTime))
		if response, err = l.transport(checked).RoundTrip(req.WithContext(ctx)); err != nil { //nolint:bodyclose // the caller's to close
			cancel()
			return err
		}
		response.Body = body{http.MaxBytesReader(nil, response.Body, MaxBody), cancel}
		return nil
	})
	if err != nil {
		return refuseRequest(req, err)
	}
	return response, nil
}

type body struct {
	io.ReadCloser
	cancel func()
}

func (b body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// A window counts the requests of the last minute.
type window struct {
	mu    sync.Mutex
	times []time.Time
}

func (w *window) take(now time.Time, rate int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.times) > 0 && now.Sub(w.times[0]) >= time.Minute {
		w.times = w.times[1:]
	}
	if len(w.times) >= rate {
		return false
	}
	w.times = append(w.times, now)
	return true
}
