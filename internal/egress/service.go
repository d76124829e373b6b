package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/websocket"
)

// A Service reaches an endpoint that the owner configured and, over TLS, the
// hosts on which that service keeps its sockets and files. An address that
// comes in a message or a redirect can therefore lead nowhere else.
type Service struct {
	gate   *Gate
	origin string
	hosts  []string
}

// Service returns the way to a service. Hosts are as for Listed.
func (g *Gate) Service(endpoint string, hosts ...string) Service {
	return Service{g.ready(), originOf(endpoint), hosts}
}

func (s Service) check(address url.URL) error {
	address.Scheme = strings.Replace(address.Scheme, "ws", "http", 1)
	if origin(&address) == s.origin || address.Scheme == "https" && Listed(s.hosts, &address) {
		return nil
	}
	return Refusal{Host(&address) + " is not one of the service's own hosts"}
}

// Client returns a client for the service. Adjust, if not nil, may change a copy of each request first.
func (s Service) Client(adjust func(*http.Request)) *http.Client {
	return &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		if adjust != nil {
			req = req.Clone(req.Context())
			adjust(req)
		}
		if err := s.check(*req.URL); err != nil {
			return refuseRequest(req, err)
		}
		return s.gate.open.RoundTrip(req)
	})}
}

// Socket opens a WebSocket, which is closed when ctx ends.
func (s Service) Socket(ctx context.Context, address string) (*websocket.Conn, error) {
	target, err := url.Parse(address)
	if err == nil {
		err = s.check(*target)
	}
	if err != nil {
		return nil, err
	}
	dialer := websocket.Dialer{NetDialContext: s.gate.Dial, Proxy: s.gate.open.Proxy, TLSClientConfig: &tls.Config{RootCAs: s.gate.Roots}, HandshakeTimeout: patience}
	conn, _, err := dialer.DialContext(ctx, address, nil) //nolint:bodyclose // the library's to close
	if err != nil {
		return nil, fmt.Errorf("open a socket to %s: %w", target.Host, err)
	}
	conn.SetReadLimit(MaxBody)
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn, nil
}
