package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edsrzf/mmap-go"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/download"
)

// Options says where a local model comes from.
type Options struct {
	// Dir, if set, is the user's own copy, which is only read. It has a folder
	// for each model, such as all-MiniLM-L6-v2, with the hub's vocab.txt and
	// model.safetensors. Nothing is downloaded then.
	Dir string
	// Cache holds downloads and prepared files. The default is weft/models in the user's cache folder.
	Cache string
	// BaseURL is the hub's address. The default is Hub().
	BaseURL string
	// Client reaches BaseURL. Only Fetch needs it.
	Client *http.Client
}

// Hub returns the address of Hugging Face, or of the mirror that HF_ENDPOINT names.
func Hub() string { return cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co") }

// ErrNotReady says that a model's files are not on this machine.
var ErrNotReady = errors.New("the model is not on this machine")

// A spec names one exact model.
type spec struct {
	repo, revision string
	weights, vocab pin
	shape          shape
}

type pin struct {
	size   int64
	sha256 string
}

func (s spec) id() string { return path.Base(s.repo) + "-" + s.weights.sha256[:8] + "-" + format }

// idleFor is how long an unused model stays in memory.
const idleFor = time.Minute

// A model fetches, prepares, maps and unmaps one spec's files.
type model struct {
	spec       spec
	options    Options
	workspaces sync.Pool

	mu      sync.Mutex
	mapping mmap.MMap
	bert    *bert
	users   int
	idle    *time.Timer
	closed  bool
}

func newModel(s spec, o Options) *model {
	if cache, err := os.UserCacheDir(); err == nil && o.Cache == "" {
		o.Cache = filepath.Join(cache, "weft", "models")
	}
	return &model{spec: s, options: o, workspaces: sync.Pool{New: func() any { return new(workspace) }}}
}

var errNoCache = errors.New("there is no cache folder to keep the model in. Set HOME or XDG_CACHE_HOME")

func (m *model) prepared() download.File {
	return download.File{Path: filepath.Join(m.options.Cache, m.spec.id()+".bin"), Size: int64(m.spec.preparedSize())}
}

// sources returns the vocabulary and the weights.
func (m *model) sources() []download.File {
	file := func(name string, p pin) download.File {
		return download.File{
			URL:  strings.TrimRight(cmp.Or(m.options.BaseURL, Hub()), "/") + "/" + path.Join(m.spec.repo, "resolve", m.spec.revision, name),
			Path: filepath.Join(cmp.Or(m.options.Dir, m.options.Cache), path.Base(m.spec.repo), name),
			Size: p.size, SHA256: p.sha256,
		}
	}
	return []download.File{file("vocab.txt", m.spec.vocab), file("model.safetensors", m.spec.weights)}
}

// Ready reports whether the model can run without a download.
func (m *model) Ready() bool {
	sources := m.sources()
	return m.options.Cache != "" && (m.prepared().Present() || sources[0].Present() && sources[1].Present())
}

// Fetch downloads what is missing, and prepares the model for a quick start. progress may be nil.
func (m *model) Fetch(ctx context.Context, progress func(done, total int64)) error {
	if err := m.use(func(*bert) {}); m.options.Dir != "" || !errors.Is(err, ErrNotReady) {
		return err
	}
	if err := download.Fetch(ctx, m.options.Client, m.sources(), progress); err != nil {
		return fmt.Errorf("%s: %w. Check the connection and try again, or set HF_ENDPOINT to a mirror", m.spec.repo, err)
	}
	return m.use(func(*bert) {})
}

// Close gives the model's memory back, once the calls under way have ended.
func (m *model) Close() error {
	m.mu.Lock()
	m.closed = true
	if m.idle != nil {
		m.idle.Stop()
	}
	m.mu.Unlock()
	m.rest()
	return nil
}

// use keeps the model mapped while f runs.
func (m *model) use(f func(*bert)) error {
	b, err := m.acquire()
	if err != nil {
		return fmt.Errorf("%s: %w", m.spec.repo, err)
	}
	defer m.release()
	f(b)
	return nil
}

func (m *model) acquire() (b *bert, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bert == nil {
		if m.mapping, err = m.open(); err != nil {
			return nil, err
		}
		m.bert = (&layout{file: m.mapping}).bert(m.spec)
	}
	m.users++
	return m.bert, nil
}

func (m *model) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.users--
	wait := idleFor
	if m.closed {
		wait = 0
	}
	if m.idle == nil {
		m.idle = time.AfterFunc(wait, m.rest)
	} else {
		m.idle.Reset(wait)
	}
}

func (m *model) rest() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.users == 0 && m.bert != nil {
		unmap(m.mapping)
		m.mapping, m.bert = nil, nil
	}
}

// open maps the prepared file, which it first writes if need be.
func (m *model) open() (mmap.MMap, error) {
	if m.options.Cache == "" {
		return nil, errNoCache
	}
	prepared := m.prepared()
	if !prepared.Present() {
		// Another process may have got there first, and on Windows its file cannot be replaced.
		if err := m.write(prepared.Path); err != nil && !prepared.Present() {
			return nil, err
		}
	}
	return mapFile(prepared.Path)
}

func (m *model) write(to string) error {
	sources := m.sources()
	for _, file := range sources {
		switch err := file.Verify(); {
		case errors.Is(err, os.ErrNotExist):
			return fmt.Errorf("%w: %s is missing", ErrNotReady, file.Path)
		case errors.Is(err, download.ErrChecksum) && m.options.Dir == "":
			return errors.Join(fmt.Errorf("%w: its download was damaged, and must be fetched again", ErrNotReady), os.Remove(file.Path))
		case err != nil:
			return fmt.Errorf("%s: %w. Replace it with the file from revision %s of the model", file.Path, err, m.spec.revision)
		}
	}
	data, err := prepare(m.spec, sources[0].Path, sources[1].Path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(m.options.Cache, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(m.options.Cache)
	if err != nil {
		return err
	}
	defer root.Close()
	return disk.Replace(root, filepath.Base(to), data, 0o600)
}

// each runs job for 0 to n-1, on as many cores as help.
func (m *model) each(ctx context.Context, n int, job func(b *bert, w *workspace, i int)) error {
	err := m.use(func(b *bert) {
		var next atomic.Int64
		work := func() {
			w := m.workspaces.Get().(*workspace)
			defer m.workspaces.Put(w)
			for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				job(b, w, i)
				if i+1 < n {
					runtime.Gosched() // a turn that is waiting goes ahead of bulk work
				}
			}
		}
		var others sync.WaitGroup
		defer others.Wait()
		for range min(n, runtime.GOMAXPROCS(0)) - 1 {
			others.Go(work)
		}
		work()
	})
	return cmp.Or(err, ctx.Err())
}
