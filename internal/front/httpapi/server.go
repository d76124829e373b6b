// Package httpapi is the HTTP front.
package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/front/web"
	"example.com/weft/internal/schedule"
	"example.com/weft/internal/skill"
	"example.com/weft/internal/tool/mcp"
)

// Options are what a server is built from.
type Options struct {
	Agent      *agent.Agent
	Schedule   *schedule.Scheduler
	Skills     *skill.Library
	Extensions *mcp.Servers
	// Token returns what gives its holder the owner's rights.
	Token   func() string
	Version string
	// MCP serves /mcp, and Page the web page.
	MCP, Page http.Handler
	// Refresh reloads the settings and returns their warnings. Shutdown starts a graceful stop.
	Refresh  func() ([]string, error)
	Shutdown func()
	// Health describes the daemon's other parts.
	Health func() []Part
}

// A Part is a piece of the daemon that can be unwell, such as a chat channel.
type Part struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

type server struct {
	Options
	started time.Time
	routes  []route
	// replies counts responses by the first digit of their status.
	replies [6]atomic.Int64
	turns   atomic.Int64
	// links holds the codes that would sign a browser in.
	links sync.Map
}

// New returns a server that is ready to serve a listener.
func New(options Options) *http.Server {
	s := &server{Options: options, started: time.Now()}
	s.routes = slices.Concat(s.chatRoutes(), s.sessionRoutes(), s.agentRoutes(), s.memoryRoutes(), s.settingsRoutes(), s.usageRoutes(), s.scheduleRoutes(), s.noteRoutes(), s.loginRoutes(), s.extensionRoutes(), s.statusRoutes())
	mux := http.NewServeMux()
	for _, r := range s.routes {
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) { s.serve(r, w, request) })
	}
	mux.Handle("/mcp", s.MCP)
	mux.HandleFunc("GET "+loginPath, s.login)
	mux.Handle("GET /{$}", s.Page)
	mux.Handle("GET "+web.Prefix, s.Page)
	return &http.Server{
		Handler: s.guard(mux), ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelInfo),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
}

// slowClient is how long a client may take to send a body, or to take one piece of a reply.
const slowClient = time.Minute

func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case !s.isOwn(r):
			s.fail(w, failf(http.StatusForbidden, "this Host or Origin is not Weft's own; api.publicUrl names another"))
		case !isPublic(r.URL.Path) && !s.authorised(r) && !s.signedIn(r):
			w.Header().Set("WWW-Authenticate", "Bearer")
			s.fail(w, failf(http.StatusUnauthorized, "send the header Authorization: Bearer TOKEN, with the WEFT_API_TOKEN from the home's .env"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isPublic(name string) bool {
	return name == "/health" || name == "/" || name == loginPath || strings.HasPrefix(path.Clean(name), web.Prefix)
}

// isOwn keeps web pages elsewhere from using the owner's browser to reach the
// server. Such a page can point a name of its own here, but not an address.
func (s *server) isOwn(r *http.Request) bool {
	public, _ := url.Parse(s.Agent.Settings.Now().API.PublicURL) // the settings were checked
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, notAddress := netip.ParseAddr(strings.Trim(host, "[]"))
	if notAddress != nil && !strings.EqualFold(host, "localhost") && (host == "" || !strings.EqualFold(host, public.Hostname())) {
		return false
	}
	if r.Header.Get("Origin") == "" {
		return true
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && origin.Host != "" && (strings.EqualFold(origin.Host, r.Host) || strings.EqualFold(origin.Host, public.Host) && origin.Scheme == public.Scheme)
}

// authorised asks for the token, from loopback too: behind a proxy, everyone comes from there.
func (s *server) authorised(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.Token()))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer") && s.Token() != ""
}
