// Package egress is the gate for the network: no other package dials.
package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"example.com/weft/internal/store"
)

// A Network is how hosts are found and reached. What is left out is the system's.
type Network struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	Roots   *x509.CertPool
}

// A Gate hands out HTTP clients. The zero value is ready to use.
type Gate struct {
	Network
	// Audit, if set, gets a row for each request made with a Pass.
	Audit func(store.AuditRow)

	once sync.Once
	// open dials whatever it is told, and checked only public addresses.
	open, checked *http.Transport
	// upstream gives the user's own proxy for an address, if they have one.
	upstream        func(*url.URL) (*url.URL, error)
	tools, children window
	authority       authority
}

const patience = 15 * time.Second

func (g *Gate) ready() *Gate {
	g.once.Do(func() {
		if g.Dial == nil {
			g.Dial = (&net.Dialer{Timeout: patience}).DialContext
		}
		if g.Resolve == nil {
			g.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
				return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
			}
		}
		g.upstream = httpproxy.FromEnvironment().ProxyFunc()
		transport := func() *http.Transport {
			return &http.Transport{
				TLSClientConfig: &tls.Config{RootCAs: g.Roots}, ForceAttemptHTTP2: true,
				TLSHandshakeTimeout: patience, IdleConnTimeout: 90 * time.Second, MaxIdleConnsPerHost: 64,
			}
		}
		g.open, g.checked = transport(), transport()
		g.open.DialContext, g.checked.DialContext = g.Dial, g.dialPublic
		g.open.Proxy = func(req *http.Request) (*url.URL, error) { return g.upstream(req.URL) }
	})
	return g
}

// Close drops the idle connections.
func (g *Gate) Close() {
	g.ready().open.CloseIdleConnections()
	g.checked.CloseIdleConnections()
}

// Trusted returns a client for an endpoint that the owner configured. It
// reaches that scheme, host and port and no other, so a redirect cannot carry
// a key or a conversation elsewhere.
func (g *Gate) Trusted(endpoint string) *http.Client {
	return &http.Client{Transport: pinned{originOf(endpoint), g.ready().open}}
}

type pinned struct {
	origin string
	next   http.RoundTripper
}

func (p pinned) RoundTrip(req *http.Request) (*http.Response, error) {
	if target := origin(req.URL); target != p.origin {
		return refuseRequest(req, fmt.Errorf("%s is not the configured endpoint %s", target, p.origin))
	}
	return p.next.RoundTrip(req)
}

func refuseRequest(req *http.Request, why error) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	return nil, why
}

func originOf(endpoint string) string {
	if address, err := url.Parse(endpoint); err == nil && endpoint != "" {
		return origin(address)
	}
	return endpoint
}

// origin spells a scheme, host and port one way.
func origin(address *url.URL) string {
	return address.Scheme + "://" + hostPort(address)
}

func hostPort(address *url.URL) string {
	port := strings.TrimLeft(address.Port(), "0")
	if address.Port() == "" {
		port = map[string]string{"http": "80", "https": "443"}[address.Scheme]
	}
	return net.JoinHostPort(hostName(address), port)
}

func hostName(address *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(address.Hostname()), ".")
}

// Host is an address's host as people name it: with its port, if that is not a usual one.
func Host(address *url.URL) string {
	return strings.TrimSuffix(strings.TrimSuffix(hostPort(address), ":443"), ":80")
}

// Listed reports whether an address is one of hosts. An entry without a port
// stands for every port, and *.example.com for every name below that one.
func Listed(hosts []string, address *url.URL) bool {
	for _, entry := range hosts {
		listed := &url.URL{Host: entry}
		if _, err := netip.ParseAddr(entry); err == nil {
			listed.Host = net.JoinHostPort(entry, "")
		}
		name := hostName(listed)
		parent, below := strings.CutPrefix(name, "*")
		if (name == hostName(address) || below && strings.HasPrefix(parent, ".") && strings.HasSuffix(hostName(address), parent)) &&
			(listed.Port() == "" || strings.HasSuffix(hostPort(address), ":"+listed.Port())) {
			return true
		}
	}
	return false
}
