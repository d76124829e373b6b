package local

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/text"
)

// idleFor is how long an unused server keeps its model in memory.
var idleFor = 15 * time.Minute

// A server is a llama-server that this process started.
type server struct {
	url, key string
	stop     context.CancelFunc
	// ended is closed once it has exited, and err says why.
	ended chan struct{}
	err   error

	users int
	idle  *time.Timer
}

// Serve returns the address and key of a server that has the model loaded, and
// starts one unless this or another process of the same home has. One that
// this process started runs until release is called, and for a while longer.
func (h *Host) Serve(ctx context.Context, model string, window int) (baseURL, key string, release func(), err error) {
	weights, err := h.Weights(model)
	if err != nil {
		return "", "", nil, err
	}
	for {
		s, release, err := h.hold(weights, window)
		if err != nil {
			return "", "", nil, err
		}
		if s.url != "" && h.ready(ctx, s.url) {
			return s.url + "/v1", s.key, release, nil
		}
		release()
		select {
		case <-ctx.Done():
			return "", "", nil, ctx.Err()
		case <-s.ended:
			return "", "", nil, s.err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// hold finds or starts a server. Another process's has no address until that has written it down.
func (h *Host) hold(weights string, window int) (*server, func(), error) {
	state := filepath.Join(h.State, fmt.Sprintf("llama-%.8x", sha256.Sum256(fmt.Append(nil, weights, window))))
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.servers[state]
	if s == nil {
		lock := flock.New(state + ".lock")
		own, err := lock.TryLock()
		if err != nil {
			return nil, nil, err
		}
		if !own {
			written, _ := os.ReadFile(state) // missing while its owner starts or stops
			s = &server{}
			if line, whole := strings.CutSuffix(string(written), "\n"); whole {
				s.url, s.key, _ = strings.Cut(line, " ")
			}
			return s, func() {}, nil
		}
		if s, err = h.start(weights, window, state, lock); err != nil {
			return nil, nil, errors.Join(err, lock.Close())
		}
	}
	s.users++
	s.idle.Stop()
	return s, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if s.users--; s.users == 0 {
			s.idle.Reset(idleFor)
		}
	}, nil
}

// start runs a server on loopback, with a key so that no other user or web page can use it.
func (h *Host) start(weights string, window int, state string, lock *flock.Flock) (*server, error) {
	program := h.Program()
	if program == "" {
		return nil, errors.New("llama.cpp is not installed. Run `weft setup --local`")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	s := &server{url: "http://127.0.0.1:" + port, key: rand.Text(), ended: make(chan struct{})}
	if err := errors.Join(listener.Close(), os.WriteFile(state, []byte(s.url+" "+s.key+"\n"), 0o600)); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.idle = stop, time.AfterFunc(idleFor, stop)
	if h.servers == nil {
		h.servers = map[string]*server{}
	}
	h.servers[state] = s
	go func() {
		var log tail
		code, err := sandbox.Run(ctx, sandbox.Command{
			Args:   []string{program, "--model", weights, "--host", "127.0.0.1", "--port", port, "--ctx-size", strconv.Itoa(window), "--parallel", "1", "--jinja", "--no-webui"},
			Env:    append(inherited("LLAMA_ARG_", "GGML_", "CUDA_", "LD_LIBRARY_PATH="), "LLAMA_API_KEY="+s.key),
			Stdout: &log, Stderr: &log,
		})
		if s.err = err; err == nil {
			s.err = fmt.Errorf("llama-server ended with code %d: %s. Check the file and the free memory, or choose a smaller model with `weft setup --local --model NAME`", code, text.Line(log.last, 600))
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.servers, state)
		_ = errors.Join(os.Remove(state), lock.Close()) // the next owner writes over it
		close(s.ended)
	}()
	return s, nil
}

func (h *Host) ready(ctx context.Context, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/health", nil)
	if err != nil {
		return false
	}
	resp, err := h.Client(url).Do(req)
	return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
}

// Close stops the servers that this process started.
func (h *Host) Close() error {
	var ending []chan struct{}
	h.mu.Lock()
	for _, s := range h.servers {
		s.stop()
		ending = append(ending, s.ended)
	}
	h.mu.Unlock()
	for _, ended := range ending {
		<-ended
	}
	return nil
}

// A tail keeps the end of what is written to it.
type tail struct{ last string }

func (t *tail) Write(p []byte) (int, error) {
	t.last = text.Tail(t.last+string(p), 500)
	return len(p), nil
}
