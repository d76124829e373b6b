package mcp

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// connectRemote tries streamable HTTP and then the older SSE, unless the entry says which.
func (s *server) connectRemote(ctx context.Context, l *link) (err error) {
	address, err := url.Parse(s.entry.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return errors.New("its url must start with https:// or http://")
	}
	client := s.Network.Trusted(s.entry.URL)
	l.remote = &remote{server: s, address: address, next: client.Transport, kept: s.keptSignIn()}
	client.Transport = l.remote
	if s.entry.Type != "sse" {
		transport := &sdk.StreamableClientTransport{Endpoint: s.entry.URL, HTTPClient: client, MaxEventSize: maxMessage}
		if l.session, err = s.client(time.Hour).Connect(ctx, transport, nil); err == nil || s.entry.Type != "" || l.remote.denial() != nil {
			return err
		}
	}
	var older error
	transport := &sdk.SSEClientTransport{Endpoint: s.entry.URL, HTTPClient: client, MaxEventSize: maxMessage}
	if l.session, older = s.client(probeTime).Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: olderProtocol}); older == nil || err == nil {
		return older
	}
	return err
}

// A remote adds the entry's headers and the owner's sign-in to each request of one connection.
type remote struct {
	*server
	address *url.URL
	next    http.RoundTripper

	signing sync.Mutex
	kept    *signIn
	rounds  int

	verdict sync.Mutex
	denied  error
}

// denial says why the server's last answer was that Weft may not ask.
func (r *remote) denial() error {
	r.verdict.Lock()
	defer r.verdict.Unlock()
	return r.denied
}

func (r *remote) deny(err error) error {
	r.verdict.Lock()
	defer r.verdict.Unlock()
	r.denied = err
	return err
}

func (r *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	for refused := ""; ; {
		token, err := r.token(request.Context(), refused)
		if err != nil {
			return nil, r.deny(err)
		}
		response, err := r.send(request, token)
		if err != nil {
			return nil, err
		}
		needsMore := response.StatusCode == http.StatusForbidden && strings.Contains(response.Header.Get("WWW-Authenticate"), "insufficient_scope")
		// The optional stream and the goodbye are not worth a sign-in.
		optional := request.Method == http.MethodDelete || request.Header.Get("Mcp-Protocol-Version") != "" && request.Method == http.MethodGet
		if response.StatusCode != http.StatusUnauthorized && !needsMore || optional {
			if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
				response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
			}
			return response, r.deny(nil)
		}
		if token != "" && refused == "" && !needsMore { // it may only need renewing
			response.Body.Close()
			refused = token
			continue
		}
		err = r.authorize(request, response)
		if response.Body.Close(); err != nil {
			return nil, r.deny(err)
		}
	}
}

func (r *remote) send(request *http.Request, token string) (_ *http.Response, err error) {
	sent := request.Clone(request.Context())
	if request.GetBody != nil {
		if sent.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	for name, value := range r.entry.Headers {
		sent.Header.Set(name, value)
	}
	if token != "" {
		sent.Header.Set("Authorization", "Bearer "+token)
	}
	return r.next.RoundTrip(sent)
}
