package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
)

// A Proxy is the one way out for a confined child.
type Proxy struct {
	passage
	// Address is where it listens.
	Address netip.AddrPort
	secrets []standIn
	ctx     context.Context
	stop    func()

	mu       sync.Mutex
	closed   bool
	serving  sync.WaitGroup
	refusals []string
}

// Proxy starts a proxy that lets through what the pass permits, and adds the secrets where they are bound.
func (g *Gate) Proxy(ctx context.Context, pass Pass, secrets []Secret) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{passage: passage{g.ready(), pass, &g.children, childrenAMinute}, Address: listener.Addr().(*net.TCPAddr).AddrPort(), secrets: standIns(secrets)}
	p.ctx, p.stop = context.WithCancel(ctx)
	go p.serve(listener, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			p.connect(w, r)
		} else {
			p.forward(w, r)
		}
	})
	return p, nil
}

var quiet = log.New(io.Discard, "", 0)

// serve returns when the listener does. Its connections last until the proxy is closed.
func (p *Proxy) serve(listener net.Listener, handle http.HandlerFunc) {
	server := &http.Server{ReadHeaderTimeout: patience, ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return p.ctx }}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		if p.closed {
			p.mu.Unlock()
			panic(http.ErrAbortHandler)
		}
		p.serving.Add(1)
		p.mu.Unlock()
		defer p.serving.Done()
		handle(w, r)
	})
	context.AfterFunc(p.ctx, func() { server.Close() })
	_ = server.Serve(listener) // always an error, and the child sees it as a closed connection
}

// Close ends the proxy's requests and questions, and with them its stand-ins.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.stop()
	p.serving.Wait()
}

// Refusals says what was refused, which most programs do not pass on.
func (p *Proxy) Refusals() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refusals)
}

// Env points a child at the proxy, and gives it its stand-ins. Dir is a folder that the child can read.
func (p *Proxy) Env(dir string) ([]string, error) {
	address := "http://" + p.Address.String()
	env := []string{"HTTP_PROXY=" + address, "HTTPS_PROXY=" + address, "http_proxy=" + address, "https_proxy=" + address, "NODE_USE_ENV_PROXY=1"}
	if len(p.Private) == 0 { // what the child itself serves is reached directly
		env = append(env, "NO_PROXY=localhost,127.0.0.1,::1", "no_proxy=localhost,127.0.0.1,::1")
	}
	for _, s := range p.secrets {
		env = append(env, s.Name+"="+s.token)
	}
	trust, err := p.authority.trust(dir, len(p.secrets) > 0)
	return append(env, trust...), err
}

func (p *Proxy) fail(w http.ResponseWriter, address *url.URL, err error) {
	refusal, refused := errors.AsType[Refusal](err)
	if !refused {
		http.Error(w, "Weft's proxy: "+p.mask(err.Error()), http.StatusBadGateway)
		return
	}
	note := Host(address) + ": " + refusal.Reason
	p.mu.Lock()
	if len(p.refusals) < 10 && !slices.Contains(p.refusals, note) {
		p.refusals = append(p.refusals, note)
	}
	p.mu.Unlock()
	http.Error(w, "Weft refused "+note, http.StatusForbidden)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// methodOf is a request's method with any that a header names, as some APIs obey those.
func methodOf(req *http.Request) string {
	method := req.Method
	for _, header := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"} {
		for _, other := range req.Header.Values(header) {
			method += " as " + other
		}
	}
	return method
}

// forward passes on one request, whose URL is whole.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	(&httputil.ReverseProxy{
		ErrorLog: quiet, FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { p.fail(w, r.URL, err) },
		// The Host header is the address that is judged, so it cannot name another site on the same server.
		Rewrite: func(pr *httputil.ProxyRequest) { pr.Out.Host = "" },
		Transport: roundTripper(func(req *http.Request) (response *http.Response, err error) {
			sent, secret := p.addSecrets(req)
			err = p.admit(req.Context(), Request{Method: methodOf(req), URL: req.URL, Secret: secret}, func(checked bool) (err error) {
				if response, err = p.transport(checked).RoundTrip(sent); err == nil && p.bound(req.URL) { //nolint:bodyclose // the caller's to close
					err = p.maskReply(response)
				}
				return err
			})
			return response, err
		}),
	}).ServeHTTP(w, r)
}

// connect opens a tunnel. To a host that has a secret, it ends the child's TLS itself instead.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request) {
	address := &url.URL{Scheme: "https", Host: r.URL.Host}
	var far net.Conn
	var certificate *tls.Certificate
	var err error
	if p.bound(address) {
		certificate, err = p.authority.issue(hostName(address))
	} else {
		err = p.admit(r.Context(), Request{Method: r.Method, URL: address}, func(checked bool) (err error) {
			far, err = p.tunnel(r.Context(), address, checked)
			return err
		})
	}
	if err != nil {
		p.fail(w, address, err)
		return
	}
	if far != nil {
		defer far.Close()
		defer context.AfterFunc(p.ctx, func() { far.Close() })() // a host that reads no more would keep both copies waiting
	}
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	context.AfterFunc(p.ctx, func() { near.Close() })
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n") // a failure shows in what follows
	if far == nil {
		address.Host = Host(address)
		p.serve(&single{tls.Server(near, &tls.Config{Certificates: []tls.Certificate{*certificate}})}, func(w http.ResponseWriter, r *http.Request) {
			r.URL.Scheme, r.URL.Host = address.Scheme, address.Host
			p.forward(w, r)
		})
		return
	}
	go func() {
		_, _ = io.Copy(far, buffered) // either side's end is the tunnel's
		far.Close()
	}()
	_, _ = io.Copy(near, far)
	near.Close()
}

func (p *Proxy) tunnel(ctx context.Context, address *url.URL, checked bool) (net.Conn, error) {
	target := hostPort(address)
	proxy, err := p.upstream(address)
	switch {
	case err != nil:
		return nil, err
	case checked:
		return p.dialPublic(ctx, "tcp", target)
	case proxy == nil:
		return p.Dial(ctx, "tcp", target)
	}
	conn, err := p.Dial(ctx, "tcp", hostPort(proxy))
	if err != nil {
		return nil, err
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: p.Roots})
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if password, _ := proxy.User.Password(); proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // its body is the tunnel
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("your HTTPS_PROXY answered %s", response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// single is a listener with one connection to give.
type single struct{ conn net.Conn }

func (s *single) Accept() (conn net.Conn, err error) {
	if conn, s.conn = s.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (*single) Close() error   { return nil }
func (*single) Addr() net.Addr { return &net.TCPAddr{} }
