package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"example.com/weft/internal/store"
)

// A lab is a gate whose every dial ends at one test server.
type lab struct {
	*Gate
	mu      sync.Mutex
	dialled []string
	rows    []store.AuditRow
	lookups int
}

func newLab(t *testing.T, upstream string, handle http.HandlerFunc) *lab {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		t.Setenv(name, upstream)
	}
	t.Setenv("NO_PROXY", "none.invalid")
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	l := &lab{Gate: &Gate{}}
	t.Cleanup(l.Close)
	l.Audit = func(row store.AuditRow) { l.mu.Lock(); defer l.mu.Unlock(); l.rows = append(l.rows, row) }
	l.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.dialled = append(l.dialled, address)
		return (&net.Dialer{}).DialContext(ctx, network, server.Listener.Addr().String())
	}
	l.Resolve = func(_ context.Context, host string) (addresses []netip.Addr, _ error) {
		l.lookups++
		answer := map[string]string{"inner.example": "10.0.0.5", "mixed.example": "93.184.216.34 ::1", "public.example": "93.184.216.34"}[host]
		if host == "rebind.example" {
			answer = []string{"93.184.216.34", "127.0.0.1"}[min(l.lookups-1, 1)]
		}
		for word := range strings.FieldsSeq(answer) {
			addresses = append(addresses, netip.MustParseAddr(word))
		}
		if len(addresses) == 0 {
			return nil, errors.New("no such host")
		}
		return addresses, nil
	}
	return l
}

var anything = Pass{Permit: func(context.Context, Request) error { return nil }}

func get(client *http.Client, address string) (string, error) {
	response, err := client.Get(address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), err
}

var privateHosts = strings.Fields(`127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 0 0.0.0.0 localhost LOCALHOST. a.localhost printer.local intranet
	10.1.2.3 172.16.0.1 192.168.1.1:8080 169.254.0.7 100.64.0.1 224.0.0.1 255.255.255.255 [::1] [::] [::ffff:127.0.0.1] [::ffff:7f00:1] [::127.0.0.1]
	[fe80::1] [fe80::1%25eth0] [fd00::1] [64:ff9b::a00:1] [2002:7f00:1::] ①②⑦.0.0.1 inner.example mixed.example public.example@10.0.0.1`)

func TestPrivateAddressesAreNeverDialled(t *testing.T) {
	for _, upstream := range []string{"", "http://proxy.example:3128"} {
		l := newLab(t, upstream, func(http.ResponseWriter, *http.Request) {})
		for _, host := range privateHosts {
			if _, err := get(l.Client(anything), "http://"+host+"/"); !errors.As(err, &Refusal{}) {
				t.Errorf("%s, proxy %q: %v", host, upstream, err)
			}
		}
		if len(l.dialled) > 0 || len(l.rows) != len(privateHosts) || slices.ContainsFunc(l.rows, func(r store.AuditRow) bool { return r.Action != store.ActionBlocked }) {
			t.Errorf("dialled %v, audited %v", l.dialled, l.rows)
		}
	}
}

func TestTheCheckedAddressIsDialledAtEachHop(t *testing.T) {
	l := newLab(t, "", func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	if _, err := get(l.Client(anything), "http://rebind.example/"); err != nil || !slices.Equal(l.dialled, []string{"93.184.216.34:80"}) {
		t.Fatal(err, l.dialled)
	}
	for _, to := range []string{"http://inner.example/", "http://[::1]/", "ftp://public.example/"} {
		if _, err := get(l.Client(anything), "http://public.example/?to="+url.QueryEscape(to)); !errors.As(err, &Refusal{}) {
			t.Errorf("redirect to %s: %v", to, err)
		}
	}
	listed := anything
	listed.Private = []string{"127.0.0.1:9000"}
	for address, allowed := range map[string]bool{"127.0.0.1:9000": true, "127.0.0.1:9001": false, "localhost:9000": false} {
		if _, err := get(l.Client(listed), "http://"+address); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := get(l.Client(anything), "http://127.0.0.1:9000"); err == nil {
		t.Error("another pass used the open connection")
	}
}

func TestLimits(t *testing.T) {
	l := newLab(t, "", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/big":
			_, _ = w.Write(make([]byte, MaxBody+1))
		}
	})
	for _, path := range []string{"/loop", "/big"} {
		if _, err := get(l.Client(anything), "http://public.example"+path); err == nil {
			t.Error(path, "went through")
		}
	}
	var err error
	for err == nil && len(l.rows) < 100 {
		_, err = get(l.Client(anything), "http://public.example")
	}
	if len(l.rows) != toolsAMinute+1 || !l.tools.take(time.Now().Add(time.Minute), toolsAMinute) {
		t.Error(len(l.rows), err)
	}
}

func TestBehindTheUsersProxy(t *testing.T) {
	l := newLab(t, "http://me:pw@proxy.example:3128", func(w http.ResponseWriter, r *http.Request) {
		said := r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, said)
		} else if conn, rest, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			line, _ := rest.ReadString('\n')
			fmt.Fprint(conn, said, " ", line)
		}
	})
	// Only the proxy can resolve this name.
	if got, err := get(l.Client(anything), "http://far.example/a"); got != "GET http://far.example/a Basic bWU6cHc=" {
		t.Error(got, err)
	}
	proxy, err := l.Proxy(t.Context(), anything, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	for host, want := range map[string]string{"far.example:443": "CONNECT far.example:443 Basic bWU6cHc= hello\n", "inner.example:443": "private or reserved"} {
		conn, err := net.Dial("tcp", proxy.Address.String())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\nhello\n", host)
		if got, _ := io.ReadAll(bufio.NewReader(conn)); !strings.Contains(string(got), want) {
			t.Errorf("%s: %s", host, got)
		}
		conn.Close()
	}
}

func TestListed(t *testing.T) {
	hosts := []string{"Example.com", "*.wild.org", "port.net:8443", "::1", "tls.net:443"}
	for address, want := range map[string]bool{
		"https://example.COM./x": true, "http://example.com:81": true, "https://a.b.wild.org": true, "https://port.net:8443": true, "http://[::1]:5": true, "https://tls.net": true,
		"https://evilexample.com": false, "https://a.example.com": false, "https://wild.org": false, "https://awild.org": false, "https://port.net": false,
		"https://example.com@evil.org": false, "http://tls.net": false, "https://port.net:18443": false,
	} {
		if parsed, _ := url.Parse(address); Listed(hosts, parsed) != want {
			t.Error(address)
		}
	}
}

func TestMaskingDoesNotDependOnChunks(t *testing.T) {
	p := &Proxy{secrets: []standIn{{Secret{Value: "abcabcabd/abcx"}, "STANDIN"}}}
	rapid.Check(t, func(t *rapid.T) {
		body := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"abcabcabd/abcx", "abcabcabd%2Fabcx", "abc", "ab", "d/", "x", " "})).Draw(t, "body"), "")
		got, err := io.ReadAll(&masked{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(body))), pairs: p.spellings()})
		if err != nil || string(got) != p.mask(body) {
			t.Fatalf("%q, %v", got, err)
		}
	})
}

func TestClosingTheProxyEndsATunnelWhoseHostHasStoppedReading(t *testing.T) {
	l := newLab(t, "", nil)
	far, host := net.Pipe()
	defer host.Close()
	l.Dial = func(context.Context, string, string) (net.Conn, error) { return far, nil }
	proxy, err := l.Proxy(t.Context(), anything, nil)
	if err != nil {
		t.Fatal(err)
	}
	child, err := net.Dial("tcp", proxy.Address.String())
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	fmt.Fprint(child, "CONNECT public.example:443 HTTP/1.1\r\nHost: public.example\r\n\r\nan upload")
	if _, err := host.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	closed := make(chan struct{})
	go func() { proxy.Close(); close(closed) }()
	select {
	case <-closed:
	case <-time.After(10 * time.Second):
		t.Error("the proxy waits for the host")
	}
}

func TestAMethodNamedInAHeaderIsJudged(t *testing.T) {
	l := newLab(t, "", func(http.ResponseWriter, *http.Request) {})
	proxy, err := l.Proxy(t.Context(), Pass{Permit: func(_ context.Context, r Request) error { return errors.New("no " + r.Method) }}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	request, reply := httptest.NewRequest(http.MethodGet, "http://public.example/", nil), httptest.NewRecorder()
	request.Header.Set("X-HTTP-Method-Override", "DELETE")
	if proxy.forward(reply, request); !strings.Contains(reply.Body.String(), "no GET as DELETE") {
		t.Error(reply.Body)
	}
}
