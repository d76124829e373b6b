package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool"
)

// private is the folder that gives a confined server its HOME and TMPDIR.
func (m *Servers) private(server string) string {
	return filepath.Join(m.Policy.Home.Shell(), "mcp", fileName(server))
}

// A process is a local server. A nil one has nothing to stop or to say.
type process struct {
	transport sdk.Transport
	stdin     io.Closer
	kill      func()
	proxy     *egress.Proxy
	// ended is closed once the whole tree of processes has gone.
	ended chan struct{}

	mu   sync.Mutex
	said []byte
	exit string
}

func (s *server) start(ctx context.Context) (*process, error) {
	command, err := s.command()
	if err != nil {
		return nil, err
	}
	p := &process{ended: make(chan struct{})}
	ctx, p.kill = context.WithCancel(ctx)
	if command.Rules != nil {
		if p.proxy, err = s.Policy.Confine(ctx, &command, s.Network, s.pass(), nil); err != nil {
			p.kill()
			return nil, err
		}
		// Chromium takes the declared private addresses to the proxy only if told so.
		command.Env = append([]string{"no_proxy=<-loopback>"}, command.Env...)
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		p.kill()
		return nil, err
	}
	tidy := shortenTemp(&command)
	raw, stdout := io.Pipe()
	messages, filtered := io.Pipe()
	command.Stdin, command.Stdout, command.Stderr = theirs, stdout, p
	p.stdin, p.transport = ours, &sdk.IOTransport{Reader: messages, Writer: impatientPipe{ours}, MaxLineLength: maxMessage}
	go func() {
		filtered.CloseWithError(p.sift(raw, filtered))
		raw.Close()
	}()
	go func() {
		defer close(p.ended)
		code, err := sandbox.Run(ctx, command)
		tidy()
		p.mu.Lock()
		if err == nil {
			p.exit = fmt.Sprintf("it exited with code %d", code)
		} else if ctx.Err() == nil {
			p.exit = err.Error()
		}
		p.mu.Unlock()
		p.kill()
		_, _, _ = theirs.Close(), ours.Close(), stdout.Close()
	}()
	return p, nil
}

// shortenTemp gives a confined server another TMPDIR if its own is too deep: the
// path of a socket there, such as Chromium makes, may have about 100 bytes.
func shortenTemp(command *sandbox.Command) (remove func()) {
	if command.Rules != nil && len(command.Rules.Private) > 50 {
		if dir, err := os.MkdirTemp("", "weft"); err == nil {
			command.Env, command.Rules.Write = append(command.Env, "TMPDIR="+dir), append(command.Rules.Write, dir)
			return func() { os.RemoveAll(dir) }
		}
	}
	return func() {}
}

// impatientPipe gives up on a server that has stopped reading.
type impatientPipe struct{ *os.File }

func (p impatientPipe) Write(data []byte) (int, error) {
	_ = p.SetWriteDeadline(time.Now().Add(30 * time.Second)) // not every system's pipes have one
	return p.File.Write(data)
}

// sift passes on the lines that are messages. Many servers print others too, which would end the session.
func (p *process) sift(from io.Reader, to io.Writer) error {
	lines := bufio.NewScanner(from)
	for lines.Buffer(nil, maxMessage); lines.Scan(); {
		line, out := append(bytes.TrimPrefix(bytes.TrimSpace(slices.Clone(lines.Bytes())), []byte("\ufeff")), '\n'), io.Writer(p)
		if bytes.Contains(line, []byte(`"jsonrpc"`)) && json.Valid(line) {
			out = to
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	if lines.Err() != nil {
		return fmt.Errorf("a message is over %d MiB", maxMessage>>20)
	}
	return nil
}

// Write keeps the end of what the server says besides its messages.
func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.said = append(p.said, data...)
	p.said = slices.Clone(p.said[max(len(p.said)-8192, 0):])
	return len(data), nil
}

// stop closes the server's input, and kills it if it is still there after the grace.
func (p *process) stop(grace time.Duration) {
	if p == nil {
		return
	}
	p.stdin.Close()
	defer time.AfterFunc(grace, p.kill).Stop()
	if <-p.ended; p.proxy != nil {
		p.proxy.Close()
	}
}

func (p *process) refusals() (note string) {
	if p != nil && p.proxy != nil {
		for _, refusal := range p.proxy.Refusals() {
			note += "\n[Network refused: " + refusal + "]"
		}
	}
	return note
}

// lastWords says how the server ended, if it has.
func (p *process) lastWords() string {
	if p == nil {
		return ""
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exit == "" {
		return p.refusals()
	}
	words := strings.TrimSpace("; " + p.exit + "\n" + text.Tail(string(p.said), 1500))
	if p.proxy != nil {
		words += "\n[It is confined to its paths and hosts; `weft extensions enable` helps to declare them.]"
	}
	return words + p.refusals()
}

func (s *server) command() (c sandbox.Command, err error) {
	entry := s.entry
	c = sandbox.Command{Args: append([]string{entry.Command}, entry.Args...), Dir: entry.Cwd}
	for _, name := range slices.Sorted(maps.Keys(entry.Env)) {
		c.Env = append(c.Env, name+"="+entry.Env[name])
	}
	// Not the workspace: npx and its kin would run what the agent left there.
	if c.Dir == "" {
		c.Dir = filepath.Join(s.private(s.name), "home")
		if err := os.MkdirAll(c.Dir, 0o700); err != nil {
			return c, err
		}
	}
	if strings.ContainsAny(c.Args[0], `/\`) && !filepath.IsAbs(c.Args[0]) {
		c.Args[0] = filepath.Join(c.Dir, c.Args[0])
	}
	program, err := exec.LookPath(c.Args[0])
	if err != nil || entry.Trusted {
		return c, err
	}
	if _, err := tool.Confinement(s.Settings().Access); err != nil {
		return c, fmt.Errorf("it cannot be confined, as %w; to let it run with all your rights, set mcpServers.%s.trusted", err, s.name)
	}
	c.Rules = &sandbox.Rules{Private: s.private(s.name)}
	paths := map[string]string{program: "read", entry.Cwd: "read"}
	maps.Copy(paths, entry.Paths)
	delete(paths, "")
	var writes []string
	for path, mode := range paths {
		if path, err := config.ExpandPath(path); err == nil && mode == "write" {
			writes = append(writes, path)
		}
	}
	for path, mode := range paths {
		real, err := s.Policy.Declared(path, slices.DeleteFunc(slices.Clone(writes), func(dir string) bool { return dir == path }))
		if err != nil {
			return c, err
		}
		if mode == "write" {
			c.Rules.Write = append(c.Rules.Write, real)
		} else {
			c.Rules.Read = append(c.Rules.Read, real)
		}
	}
	return c, nil
}

// pass lets a local server reach the hosts that it declares. Of private
// addresses, those are the ones written as such, and access.privateHosts.
func (s *server) pass() egress.Pass {
	private := slices.Clone(s.Settings().Access.PrivateHosts)
	for _, host := range s.entry.Hosts {
		name := (&url.URL{Host: host}).Hostname()
		if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
			private = append(private, host)
		}
	}
	return egress.Pass{Tool: prefix + s.name, Private: private, Permit: func(_ context.Context, r egress.Request) error {
		access := s.Settings().Access
		anywhere := slices.Contains(s.entry.Hosts, "*") && (!access.OnlyDomains || egress.Listed(access.Domains, r.URL))
		if !anywhere && !egress.Listed(s.entry.Hosts, r.URL) {
			return errors.New("it is not in mcpServers." + s.name + ".hosts")
		}
		return nil
	}}
}
