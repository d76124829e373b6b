// Package e2e tests Weft as people use it: through the real binary.
package e2e

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/store/sqlite"
)

var patience = flag.Duration("patience", 2*time.Minute, "how long one process may run")

// binary is built once, as users build it.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "weft-e2e")
	if err == nil {
		binary = filepath.Join(dir, "weft.exe") // any name does elsewhere
		build := exec.Command("go", "build", "-o", binary, "../cmd/weft")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "build weft:", err)
		os.Exit(1)
	}
	code := m.Run()
	os.RemoveAll(dir)
	os.Exit(code)
}

// A home is one instance of Weft, with an environment of its own.
type home struct {
	t   testing.TB
	dir string
	env []string
	// program, if set, is run in the place of the binary.
	program []string
}

// newHome returns an instance that does not exist yet and has no model.
func newHome(t testing.TB) *home {
	user := t.TempDir()
	dir := filepath.Join(user, ".weft")
	return &home{t: t, dir: dir, env: []string{"HOME=" + user, "USERPROFILE=" + user, "WEFT_HOME=" + dir, "PATH=" + os.Getenv("PATH"), "TZ=UTC", "WEFT_EMBEDDINGS=none", "WEFT_DISCOVER=none"}}
}

// use points the instance at a fake model, which must refuse none of its requests.
func (h *home) use(model *llmtest.Server) *home {
	h.env = append(h.env, model.Env()...)
	h.t.Cleanup(func() {
		if refusals := model.Refusals(); len(refusals) > 0 {
			h.t.Errorf("the model refused requests: %q", refusals)
		}
	})
	return h
}

// dialects runs a test against each kind of fake model.
func dialects(t *testing.T, test func(t *testing.T, start func(testing.TB, llmtest.Script) *llmtest.Server)) {
	t.Run("anthropic", func(t *testing.T) { test(t, llmtest.Anthropic) })
	t.Run("chat", func(t *testing.T) { test(t, llmtest.Chat) })
}

// command prepares a run of the binary, which is killed if it outlasts the test or the patience.
func (h *home) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(h.t.Context(), *patience)
	h.t.Cleanup(cancel)
	if args = append(slices.Clone(h.program), args...); h.program == nil {
		args = append([]string{binary}, args...)
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Dir = h.env, filepath.Dir(h.dir)
	return cmd
}

type result struct {
	stdout, stderr string
	code           int
}

// pipe runs the binary with the given standard input.
func (h *home) pipe(stdin string, args ...string) result {
	h.t.Helper()
	cmd := h.command(args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		h.t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ok runs a command that must succeed, and returns its output.
func (h *home) ok(args ...string) string {
	h.t.Helper()
	r := h.pipe("", args...)
	if r.code != 0 {
		h.t.Fatalf("weft %q: exit %d\n%s", args, r.code, r.stderr)
	}
	return r.stdout
}

// fails runs a command that must exit with code and print nothing but an error, which it returns.
func (h *home) fails(code int, args ...string) string {
	h.t.Helper()
	r := h.pipe("", args...)
	if r.code != code || r.stdout != "" {
		h.t.Fatalf("weft %q: exit %d, want %d and no output\nstdout: %s\nstderr: %s", args, r.code, code, r.stdout, r.stderr)
	}
	return r.stderr
}

// decode runs a command that must succeed, and reads its output as JSON.
func decode[T any](h *home, args ...string) T {
	h.t.Helper()
	return unmarshal[T](h.t, h.ok(args...))
}

func unmarshal[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if json.Unmarshal([]byte(text), &value) != nil {
		t.Fatalf("%q is not a %T", text, value)
	}
	return value
}

// write saves a file in the home, and returns its path.
func (h *home) write(name, content string) string {
	h.t.Helper()
	path := filepath.Join(h.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		h.t.Fatal(err)
	}
	return path
}

func (h *home) read(name string) string {
	h.t.Helper()
	data, err := os.ReadFile(filepath.Join(h.dir, name))
	if err != nil {
		h.t.Fatal(err)
	}
	return string(data)
}

// holding lists the files of the home whose bytes hold text.
func (h *home) holding(text string) (names []string) {
	h.t.Helper()
	err := filepath.WalkDir(h.dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(text)) {
			names = append(names, path)
		}
		return err
	})
	if err != nil {
		h.t.Fatal(err)
	}
	return names
}

func contains(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func lacks(t testing.TB, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			t.Errorf("do not want %q in:\n%s", text, got)
		}
	}
}

// always is a script that gives one answer to everything.
func always(text string) llmtest.Script {
	return func(llmtest.Request) llmtest.Response { return llmtest.Say(text) }
}

// lastRequest returns the newest request that reached the model.
func lastRequest(t testing.TB, model *llmtest.Server) llmtest.Request {
	t.Helper()
	requests := model.Requests()
	if len(requests) == 0 {
		t.Fatal("the model was not asked")
	}
	return requests[len(requests)-1]
}

// sql runs a statement on the store, and returns the first column of each row.
func (h *home) sql(query string) (values []string) {
	h.t.Helper()
	db, err := sqlite.Open(filepath.Join(h.dir, "data", "weft.db"))
	if err == nil {
		defer db.Close()
		err = db.Each(func(rows *sql.Rows) error {
			values = append(values, "")
			return rows.Scan(&values[len(values)-1])
		}, query)
	}
	if err != nil {
		h.t.Fatal(err)
	}
	return values
}
