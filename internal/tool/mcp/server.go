package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/weft/internal/config"
)

const (
	startupSeconds = 60
	toolSeconds    = 120
	// probeTime is how long a server may leave server/discover unanswered, as some older ones do for ever.
	probeTime = 3 * time.Second
	// restAfterFailure keeps a server that cannot start from being started for each call.
	restAfterFailure = 5 * time.Second
	maxTools         = 2000
	maxDefinition    = 256 << 10
	maxMessage       = 32 << 20
	// olderProtocol is the last revision that opens with initialize.
	olderProtocol = "2025-11-25"
)

// A server is one entry of the settings, and its connection if it has one.
type server struct {
	*Servers
	name string
	// entry has its variables filled in, but for those that are unset.
	entry config.MCPServer
	unset []string

	state   sync.Mutex
	link    *link
	users   int
	retired bool
	relays  []*relay
}

// A link is one connection, from the attempt to make it to its end.
type link struct {
	// ready is closed once session or err is set.
	ready   chan struct{}
	session *sdk.ClientSession
	err     error
	failed  time.Time
	// ctx lasts as long as the connection.
	ctx     context.Context
	end     context.CancelFunc
	process *process
	remote  *remote
}

func (l *link) settled() bool {
	select {
	case <-l.ready:
		return true
	default:
		return false
	}
}

func (s *server) describes(entry config.MCPServer) bool {
	expanded, _ := s.expand(entry)
	return reflect.DeepEqual(expanded, s.entry)
}

func (s *server) up() bool {
	s.state.Lock()
	defer s.state.Unlock()
	return s.link != nil && s.link.settled() && s.link.ctx.Err() == nil
}

// failure says why the last attempt to connect failed, if it did.
func (s *server) failure() error {
	s.state.Lock()
	defer s.state.Unlock()
	if s.link == nil || !s.link.settled() {
		return nil
	}
	return s.link.err
}

// retire ends the connection once nobody uses it.
func (s *server) retire() {
	s.state.Lock()
	s.retired = true
	s.users++
	s.state.Unlock()
	s.leave()
}

func (s *server) leave() {
	s.state.Lock()
	defer s.state.Unlock()
	if s.users--; s.users == 0 && s.retired && s.link != nil {
		s.link.end()
	}
}

// use runs work on the connection, which it makes if there is none. A caller
// that gives up leaves the attempt to the others.
func (s *server) use(ctx context.Context, work func(*link) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.mu.Lock()
	if s.life.Err() != nil {
		s.mu.Unlock()
		return errors.New("the program is stopping")
	}
	s.state.Lock()
	s.users++
	l := s.link
	if l == nil || l.ctx.Err() != nil && (!l.settled() || time.Since(l.failed) > restAfterFailure) {
		l = &link{ready: make(chan struct{})}
		l.ctx, l.end = context.WithCancel(s.life)
		s.link = l
		s.running.Go(func() { s.keep(l) })
	}
	s.state.Unlock()
	s.mu.Unlock()
	defer s.leave()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-l.ready:
	}
	if l.err != nil {
		return l.err
	}
	return work(l)
}

// keep makes a connection, and clears up after it.
func (s *server) keep(l *link) {
	// The transports get a context of their own, so that a session can be closed politely.
	wire, cut := context.WithCancelCause(context.Background())
	defer cut(nil)
	patience := time.Duration(cmp.Or(s.entry.StartupTimeout, startupSeconds)) * time.Second
	if s.SignIn != nil && s.entry.Command == "" {
		patience += signInTime
	}
	late := time.AfterFunc(patience, func() { cut(fmt.Errorf("no answer within %s; startupTimeout allows more", patience)) })
	impatient := context.AfterFunc(l.ctx, func() { cut(nil) })
	err := s.connect(wire, l)
	late.Stop()
	impatient()
	if err != nil {
		l.err, l.failed = fmt.Errorf("the MCP server %s did not start: %w", s.name, s.explain(l, cmp.Or(context.Cause(wire), err))), time.Now()
		l.end()
		close(l.ready)
		return
	}
	close(l.ready)
	closed := make(chan struct{})
	go func() {
		_ = l.session.Wait() // the calls that it cuts short report why
		l.end()
		close(closed)
	}()
	<-l.ctx.Done()
	go l.session.Close()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
	l.process.stop(time.Second)
}

func (s *server) connect(ctx context.Context, l *link) error {
	switch entry := s.entry; {
	case len(s.unset) > 0:
		return fmt.Errorf("it needs %s; save that with `weft secret set %[1]s`", s.unset[0])
	case (entry.Command == "") == (entry.URL == ""):
		return errors.New("its entry needs either a command or a url")
	case entry.Command == "":
		return s.connectRemote(ctx, l)
	}
	// Some older servers die of a request that they do not know, and a newer one may only have been slow.
	probe, protocol := probeTime, ""
	for again := true; ; again = false {
		var err error
		if l.process, err = s.start(ctx); err != nil {
			return err
		}
		if l.session, err = s.client(probe).Connect(ctx, l.process.transport, &sdk.ClientSessionOptions{ProtocolVersion: protocol}); err == nil {
			return nil
		}
		if l.process.stop(200 * time.Millisecond); !again || ctx.Err() != nil {
			return err
		}
		if probe = time.Hour; !answered(err) {
			protocol = olderProtocol
		}
	}
}

func (s *server) client(probe time.Duration) *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "weft", Version: "1"}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{}, ElicitationHandler: s.elicit,
		// Subscribing is what has the SDK drop the list that it keeps.
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {},
	})
	client.AddSendingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method == "server/discover" {
				var cancel func()
				ctx, cancel = context.WithTimeout(ctx, probe)
				defer cancel()
			}
			return next(ctx, method, request)
		}
	})
	return client
}

// explain adds what the transport knows to an error of the protocol.
func (s *server) explain(l *link, err error) error {
	if l.remote != nil {
		err = cmp.Or(l.remote.denial(), err)
	}
	return errors.New(s.mask(err.Error() + l.process.lastWords()))
}

// list asks for the tools, and records them. A connection that turns out to be
// dead, or a session that has expired, is replaced once.
func (s *server) list(ctx context.Context) (now record, err error) {
	for again := true; ; again = false {
		stale := false
		err = s.use(ctx, func(l *link) error {
			limited, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(s.entry.ToolTimeout, toolSeconds))*time.Second)
			defer cancel()
			listed, err := definitions(limited, l.session)
			if err == nil {
				now, err = s.observe(s.name, listed)
				return err
			}
			if stale = ctx.Err() == nil && (l.remote != nil || !answered(err)); stale {
				l.end()
			}
			return fmt.Errorf("the MCP server %s did not list its tools: %w", s.name, s.explain(l, err))
		})
		if !stale || !again {
			return now, err
		}
	}
}

func definitions(ctx context.Context, session *sdk.ClientSession) (map[string]Definition, error) {
	listed := map[string]Definition{}
	var cursors []string
	for params := (&sdk.ListToolsParams{}); ; {
		page, err := session.ListTools(ctx, params)
		if can := session.InitializeResult().Capabilities; err != nil && can != nil && can.Tools == nil && answered(err) {
			return listed, nil // it has only resources or prompts
		} else if err != nil {
			return nil, err
		}
		for _, t := range page.Tools {
			if t == nil {
				continue
			}
			schema, _ := json.Marshal(t.InputSchema) // it came from JSON, and now has its keys in order
			if t.InputSchema == nil {
				schema = []byte(`{"type":"object"}`)
			}
			if len(t.Name)+len(t.Description)+len(schema) > maxDefinition {
				return nil, fmt.Errorf("the definition of %.100q is over %d KiB", t.Name, maxDefinition>>10)
			}
			listed[t.Name] = Definition{cmp.Or(t.Description, t.Title), string(schema), t.Annotations != nil && t.Annotations.ReadOnlyHint}
		}
		switch {
		case len(listed) > maxTools:
			return nil, fmt.Errorf("it has over %d", maxTools)
		case page.NextCursor == "":
			return listed, nil
		case slices.Contains(cursors, page.NextCursor) || len(cursors) > maxTools:
			return nil, errors.New("its pages never end")
		}
		cursors, params = append(cursors, page.NextCursor), &sdk.ListToolsParams{Cursor: page.NextCursor}
	}
}
