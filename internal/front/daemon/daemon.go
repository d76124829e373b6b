// Package daemon keeps `weft serve` running, and finds and talks to the one that is.
package daemon

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
)

// A Record says who holds a Post.
type Record struct {
	PID int `json:"pid"`
	// URL is where a server listens, and Args are its flags.
	URL  string   `json:"url,omitempty"`
	Args []string `json:"args,omitempty"`
}

// A Post is held by one process of a home at a time. It is the path of a lock.
type Post string

// Server is the post of `weft serve`.
func Server(home config.Home) Post { return Post(home.ServeLock()) }

func supervisor(home config.Home) Post { return Post(filepath.Join(home.Data(), "supervise.lock")) }

// Take holds the post until release, or until the process ends.
func (p Post) Take() (release func(), err error) {
	lock := flock.New(string(p))
	// Someone who only looks holds it for a moment.
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		holder, _ := p.Holder()
		return nil, fmt.Errorf("another `weft serve` (process %d) is running on this home; stop it with `weft stop`, or set WEFT_HOME for a second instance", holder.PID)
	} else if err != nil {
		return nil, err
	}
	return func() { lock.Close() }, p.Publish(Record{})
}

// Publish tells other processes about the holder.
func (p Post) Publish(r Record) error {
	r.PID = os.Getpid()
	data, _ := json.Marshal(r) // plain fields never fail
	return os.WriteFile(string(p)+".json", data, 0o600)
}

// Holder reports whether the post is held. The record is that of its last holder.
func (p Post) Holder() (r Record, held bool) {
	if data, err := os.ReadFile(string(p) + ".json"); err == nil {
		_ = json.Unmarshal(data, &r) // one that is being written is empty for now
	}
	lock := flock.New(string(p))
	defer lock.Close()
	free, err := lock.TryRLock()
	return r, !free && err == nil
}

// ErrStopped reports that no server runs on the home.
var ErrStopped = errors.New("Weft is not running; `weft start` starts it")

var errToken = errors.New("the running server has another WEFT_API_TOKEN; `weft restart` gives it this one")

// A Client talks to a home's running server.
type Client struct {
	Home  config.Home
	Token func() string
}

// Call sends a request with a JSON body, and reads the reply into out.
func (c Client) Call(ctx context.Context, method, path string, in, out any) error {
	server, running := Server(c.Home).Holder()
	if !running || server.URL == "" {
		return ErrStopped
	}
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, server.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token())
	request.Close = true
	response, err := (&egress.Gate{}).Trusted(server.URL).Do(request)
	if err != nil {
		return fmt.Errorf("the server (process %d) does not answer: %w", server.PID, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return errToken
	} else if response.StatusCode/100 != 2 {
		var failure struct{ Error struct{ Message string } }
		_ = json.NewDecoder(response.Body).Decode(&failure) // the status will do
		return errors.New(cmp.Or(failure.Error.Message, response.Status))
	}
	return json.NewDecoder(response.Body).Decode(out)
}

// await reports whether something came true within the time.
func await(ctx context.Context, limit time.Duration, holds func() bool) bool {
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if ctx.Err() != nil || time.Since(began) > limit {
			return false
		}
	}
	return true
}

// Managed reports whether a service manager has been given the home's server.
func (c Client) Managed() bool { return len(c.installed()) > 0 }

func (c Client) installed() []manager {
	return slices.DeleteFunc(managers(c.Home), func(m manager) bool { _, err := os.Stat(m.file); return err != nil })
}

// Grace is how long a server that is stopping lets its turns run.
const Grace = 30 * time.Second

// Stop ends the home's server, however it was started, and keeps it from coming back.
func (c Client) Stop(ctx context.Context) error {
	var err error
	for _, m := range c.installed() {
		err = errors.Join(err, m.stop(ctx), os.Remove(m.file))
	}
	patience := time.Duration(0)
	if c.shutDown(ctx) == nil {
		patience = Grace + 15*time.Second
	}
	for _, post := range []Post{supervisor(c.Home), Server(c.Home)} {
		gone := func() bool { _, held := post.Holder(); return !held }
		if await(ctx, patience, gone) || ctx.Err() != nil {
			continue
		}
		holder, _ := post.Holder()
		if process, err := os.FindProcess(holder.PID); err == nil && holder.PID > 0 {
			_ = process.Kill() // what follows tells
		}
		if !await(ctx, 5*time.Second, gone) {
			err = errors.Join(err, fmt.Errorf("process %d would not stop", holder.PID))
		}
	}
	return errors.Join(err, ctx.Err())
}

// shutDown starts a graceful stop. A server that has another token than the one on disk gets a signal, where there are any.
func (c Client) shutDown(ctx context.Context) error {
	server, _ := Server(c.Home).Holder()
	err := c.Call(ctx, http.MethodPost, "/v1/shutdown", server, &struct{}{})
	if errors.Is(err, errToken) && server.PID > 0 {
		if process, missing := os.FindProcess(server.PID); missing == nil {
			return process.Signal(syscall.SIGTERM)
		}
	}
	return err
}
