package weft_test

import (
	"context"
	"crypto/x509"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"example.com/weft"
)

// A web stands in for the internet. Every name has one public address, which leads to its own listeners.
type web struct {
	*http.ServeMux
	weft.Network

	mu sync.Mutex
	// seen holds each name that was looked up and each request that arrived.
	seen []string
}

func newWeb(t *testing.T) *web {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		t.Setenv(name, "")
	}
	w := &web{ServeMux: http.NewServeMux()}
	handler := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		w.note(fmt.Sprintln(r.Method, r.Host+r.URL.String(), r.Header, string(body)))
		w.ServeHTTP(out, r)
	})
	plain, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	w.Roots = x509.NewCertPool()
	w.Roots.AddCert(secure.Certificate())
	w.Resolve = func(_ context.Context, host string) ([]netip.Addr, error) {
		w.note("lookup " + host)
		return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
	}
	w.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		switch {
		case strings.HasPrefix(address, "127.0.0.1:"): // the fake model
		case strings.HasSuffix(address, ":443"):
			address = secure.Listener.Addr().String()
		default:
			address = plain.Listener.Addr().String()
		}
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	return w
}

func (w *web) note(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, what)
}

// saw reports whether one lookup or request held all the parts.
func (w *web) saw(parts ...string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
next:
	for _, seen := range w.seen {
		for _, part := range parts {
			if !strings.Contains(seen, part) {
				continue next
			}
		}
		return true
	}
	return false
}

func (w *web) serve(pattern, contentType, body string) {
	w.HandleFunc(pattern, func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", contentType)
		fmt.Fprint(out, body)
	})
}

// duckDuckGo answers at search.example.com as its HTML form does, with an advertisement and the one result.
func (w *web) duckDuckGo(result func(query string) (address, snippet string)) {
	w.HandleFunc("POST search.example.com/html/", func(out http.ResponseWriter, r *http.Request) {
		address, snippet := result(r.PostFormValue("q"))
		fmt.Fprintf(out, `<div class="result result--ad"><a class="result__a" href="https://ads.example.com/">Buy now</a></div>
			<div class="result web-result"><h2><a class="result__a" href="//duckduckgo.com/l/?uddg=%s&amp;rut=1">A <b>title</b></a></h2>
			<a class="result__snippet">%s</a></div>`, strings.NewReplacer(":", "%3A", "/", "%2F", "?", "%3F", "&", "%26").Replace(address), html.EscapeString(snippet))
	})
}

// play runs a turn, gives each approval the answer, and returns the approvals and all results' text.
func (r *rig) play(input weft.Input, answer weft.Answer) (asked []weft.Approval, results string, done weft.Done) {
	r.t.Helper()
	r.session.CanAsk = true
	receipt, err := r.Send(r.ctx(), &r.session, input)
	must(r.t, err)
	r.follow(receipt, func(e weft.Event) {
		switch body := e.Body.(type) {
		case weft.Approval:
			asked = append(asked, body)
			must(r.t, r.Decide(body.ID, answer))
		case weft.ToolResult:
			if results += body.Text + "\n"; body.Failed {
				results += "FAILED\n"
			}
		case weft.Done:
			done = body
		}
	})
	return asked, results, done
}
