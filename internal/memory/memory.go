// Package memory is what Weft remembers, in spaces that know nothing of each other.
//
// The truth of a space is its folder of Markdown files and its messages in
// the conversation log. Its index is a cache of both, which every search
// first brings up to date.
package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"example.com/weft/internal/memory/embed"
	"example.com/weft/internal/store"
)

// Owner is the owner's space.
const Owner = "owner"

// Options say where a Memory keeps things.
type Options struct {
	// Dir holds a folder of Markdown for each space, and IndexDir their indexes.
	Dir, IndexDir string
	Log           *store.Store
	// Logs is a folder of log files, which forgetting reaches too.
	Logs string
	// Others are folders whose files forgetting does not change, but names.
	Others []string
	// Backups lists the copies that Weft has made of its own accord, which forgetting names too.
	Backups func() []string
	// Embedder and Reranker may be nil. Close closes them.
	Embedder embed.Embedder
	Reranker *embed.Reranker
	// Location is the user's time zone. The default is the machine's.
	Location *time.Location
}

// A Memory is safe for concurrent use, and several processes may share its folders.
type Memory struct {
	opts Options
	// life ends at Close, and with it the indexing that runs in the background.
	life context.Context
	stop context.CancelFunc

	keeper keeper

	mu     sync.Mutex
	spaces map[string]*space
	clock  int64
}

// Open returns a Memory. It does no I/O.
func Open(opts Options) *Memory {
	if opts.Location == nil {
		opts.Location = time.Local
	}
	m := &Memory{opts: opts, spaces: map[string]*space{}, keeper: keeper{stirred: make(chan struct{}, 1)}}
	m.life, m.stop = context.WithCancel(context.Background())
	return m
}

// Close stops indexing after the batch in hand and releases the files. Call
// it before closing the log.
func (m *Memory) Close() error {
	m.stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	var failures []error
	for name, s := range m.spaces {
		failures = append(failures, s.close())
		delete(m.spaces, name)
	}
	if local, ok := m.opts.Embedder.(io.Closer); ok {
		failures = append(failures, local.Close())
	}
	if m.opts.Reranker != nil {
		failures = append(failures, m.opts.Reranker.Close())
	}
	return errors.Join(failures...)
}

// maxOpen bounds the spaces that keep files open while nobody uses them.
const maxOpen = 48

// use runs do on the named space.
func (m *Memory) use(name string, do func(*space) error) error {
	if name == "" {
		return errors.New("a memory space needs a name")
	}
	m.mu.Lock()
	if m.life.Err() != nil {
		m.mu.Unlock()
		return errors.New("the memory is closed")
	}
	s := m.spaces[name]
	if s == nil {
		m.evict()
		s = newSpace(m, name)
		m.spaces[name] = s
	}
	m.clock++
	s.used = m.clock
	s.users.Add(1)
	m.mu.Unlock()
	defer s.users.Add(-1)
	return do(s)
}

// evict closes the idle space that was used longest ago, if too many are open.
func (m *Memory) evict() {
	for len(m.spaces) >= maxOpen {
		var oldest *space
		for _, s := range m.spaces {
			if s.users.Load() == 0 && (oldest == nil || s.used < oldest.used) {
				oldest = s
			}
		}
		if oldest == nil {
			return
		}
		_ = oldest.close() // an index is only a cache
		delete(m.spaces, oldest.name)
	}
}

func (m *Memory) dir(space string) string { return filepath.Join(m.opts.Dir, folderName(space)) }

// folderName escapes a space's name so that no two names give the same folder
// on any file system, and none is a path.
func folderName(space string) string {
	const longest = 120
	var name strings.Builder
	for i, c := range []byte(space) {
		plain := c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '_'
		if plain && (i > 0 || !isDevice(space)) {
			name.WriteByte(c)
		} else {
			fmt.Fprintf(&name, "%%%02x", c)
		}
	}
	if name.Len() > longest {
		return fmt.Sprintf("%s~%x", name.String()[:longest/2], sha256.Sum224([]byte(space)))
	}
	return name.String()
}

// isDevice reports whether Windows reserves a file name.
func isDevice(name string) bool {
	name, _, _ = strings.Cut(strings.ToLower(name), ".")
	numbered := len(name) == 4 && name[3] >= '0' && name[3] <= '9' && (name[:3] == "com" || name[:3] == "lpt")
	return numbered || name == "con" || name == "prn" || name == "aux" || name == "nul"
}
