package download

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const content = "the whole of a large file"

func whole(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

// hub answers each request with the next handler, and notes the range asked for.
type hub struct {
	file   File
	client *http.Client
	mu     sync.Mutex
	ranges []string
}

func newHub(t *testing.T, handlers ...http.HandlerFunc) *hub {
	h := &hub{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.ranges = append(h.ranges, r.Header.Get("Range"))
		handler := handlers[len(h.ranges)-1]
		h.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	h.client = server.Client()
	h.file = File{server.URL, filepath.Join(t.TempDir(), "new", "file"), int64(len(content)), fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}
	return h
}

func (h *hub) fetch(t *testing.T) error { return Fetch(t.Context(), h.client, []File{h.file}, nil) }

// cut sends start in place of the content, and drops the connection.
func cut(start string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = io.WriteString(w, start)
	}
}

func TestInterruptedDownloadGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		handlers []http.HandlerFunc
		ranges   []string
	}{
		"resumed":       {[]http.HandlerFunc{cut("the wh"), whole}, []string{"", "bytes=6-"}},
		"range ignored": {[]http.HandlerFunc{cut("the wh"), cut(content)}, []string{"", "bytes=6-"}},
		"bad start":     {[]http.HandlerFunc{cut("<html>"), whole, whole}, []string{"", "bytes=6-", ""}},
		"refused":       {[]http.HandlerFunc{http.NotFound, whole}, []string{"", ""}},
	} {
		h := newHub(t, c.handlers...)
		if err := h.fetch(t); err == nil || h.file.Present() {
			t.Fatalf("%s: the first try gives %v", name, err)
		}
		var done, total int64
		err := Fetch(t.Context(), h.client, []File{h.file}, func(d, of int64) { done, total = d, of })
		if got, _ := os.ReadFile(h.file.Path); err != nil || string(got) != content || !slices.Equal(h.ranges, c.ranges) || done != h.file.Size || total != done {
			t.Errorf("%s: %q, %v after asking for %q; progress %d of %d", name, got, err, h.ranges, done, total)
		}
	}
}

func TestWrongContentIsNotKept(t *testing.T) {
	h := newHub(t, cut(strings.ToUpper(content)))
	err := h.fetch(t)
	if left, _ := filepath.Glob(h.file.Path + "*"); !errors.Is(err, ErrChecksum) || !slices.Equal(left, []string{h.file.Path + ".lock"}) {
		t.Fatal(err, left)
	}
}

func TestCallersShareOneDownload(t *testing.T) {
	h := newHub(t, whole)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if err := errors.Join(h.fetch(t), h.file.Verify()); err != nil {
				t.Error(err)
			}
		})
	}
	if callers.Wait(); len(h.ranges) != 1 {
		t.Fatal(len(h.ranges), "requests")
	}
}

func TestSilentServerIsGivenUp(t *testing.T) {
	defer func(was time.Duration) { patience = was }(patience)
	patience = 20 * time.Millisecond
	h := newHub(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if err := h.fetch(t); err == nil || !strings.Contains(err.Error(), "nothing arrived") {
		t.Fatal(err)
	}
}
