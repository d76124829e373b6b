// Package egress is the gate for the network: no other package dials.
package egress

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A Gate hands out HTTP clients. The zero value is ready to use.
type Gate struct {
	once      sync.Once
	transport *http.Transport
}

func (g *Gate) shared() *http.Transport {
	g.once.Do(func() {
		g.transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			TLSHandshakeTimeout: 15 * time.Second,
			IdleConnTimeout:     90 * time.Second,
			MaxIdleConnsPerHost: 64,
		}
	})
	return g.transport
}

// Close drops the idle connections.
func (g *Gate) Close() { g.shared().CloseIdleConnections() }

// Trusted returns a client for an endpoint that the owner configured. It
// reaches that scheme, host and port and no other, so a redirect cannot carry
// a key or a conversation elsewhere.
func (g *Gate) Trusted(endpoint string) *http.Client {
	allowed := endpoint
	if address, err := url.Parse(endpoint); err == nil {
		allowed = origin(address)
	}
	return &http.Client{Transport: pinned{allowed, g.shared()}}
}

type pinned struct {
	origin string
	next   http.RoundTripper
}

func (p pinned) RoundTrip(req *http.Request) (*http.Response, error) {
	if target := origin(req.URL); target != p.origin {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("%s is not the configured endpoint %s", target, p.origin)
	}
	return p.next.RoundTrip(req)
}

// origin spells a scheme, host and port one way.
func origin(address *url.URL) string {
	return address.Scheme + "://" + hostPort(address)
}

func hostPort(address *url.URL) string {
	port := address.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[address.Scheme]
	}
	return net.JoinHostPort(strings.TrimSuffix(strings.ToLower(address.Hostname()), "."), port)
}
