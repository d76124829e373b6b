package migrate

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"example.com/weft/internal/text"
)

// An exported is one file of an export.
type exported struct {
	// name is its path within the export, in lower case.
	name string
	size int64
	open func() (io.ReadCloser, error)
}

func (f exported) is(prefix string) bool {
	return strings.HasPrefix(path.Base(f.name), prefix) && strings.HasSuffix(f.name, ".json")
}

// An export is what a chat service hands out: a ZIP, the folder that it unpacks to, or its one main file.
type export struct {
	r           *run
	files       []exported
	archives    []io.Closer
	read, total int64
}

func (e *export) close() {
	for _, archive := range e.archives {
		archive.Close()
	}
}

func (r *run) openExport() (*export, error) {
	e := &export{r: r}
	info, err := os.Stat(r.root)
	switch {
	case err != nil:
	case info.IsDir():
		err = e.list(os.DirFS(r.root), true)
	case !isZip(r.root):
		e.files = []exported{{"conversations.json", info.Size(), func() (io.ReadCloser, error) { return os.Open(r.root) }}}
	default:
		err = e.unzip(r.root, true)
	}
	found := false
	for _, f := range e.files {
		if f.is("conversations") {
			e.total, found = e.total+f.size, true
		}
	}
	if err == nil && !found {
		err = fmt.Errorf("%s holds no conversations.json, so it is not an export of %s", r.root, r.label)
	}
	return e, err
}

func isZip(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	var start [2]byte
	_, err = io.ReadFull(file, start[:])
	return err == nil && string(start[:]) == "PK"
}

func (e *export) unzip(name string, outer bool) error {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return fmt.Errorf("%s is not a whole ZIP file; download it again (%w)", e.r.root, err)
	}
	e.archives = append(e.archives, archive)
	return e.list(archive, outer)
}

// maxInner bounds an archive within an archive, which has to be unpacked to be read.
const maxInner = 32 << 30

// list finds the JSON files. An answer to a privacy request has them in a second archive.
func (e *export) list(tree fs.FS, outer bool) error {
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		f := exported{strings.ToLower(name), info.Size(), func() (io.ReadCloser, error) { return tree.Open(name) }}
		switch extension := path.Ext(f.name); {
		case extension == ".json":
			e.files = append(e.files, f)
		case extension == ".zip" && outer && strings.HasPrefix(path.Base(f.name), "conversations") && f.size <= maxInner:
			inner := filepath.Join(e.r.scratch, fmt.Sprint(len(e.archives), ".zip"))
			if err := copyOut(f.open, inner); err != nil {
				return err
			}
			return e.unzip(inner, false)
		default:
			e.r.skip(unread, "", "pictures, sound and other files beside the conversations")
		}
		return nil
	})
}

// maxConversation bounds one element of an export, which is read whole.
const maxConversation = 128 << 20

// A meter counts what a decoder reads, and stops an element that never ends.
type meter struct {
	io.Reader
	read, limit int64
}

func (m *meter) Read(p []byte) (int, error) {
	if m.read > m.limit {
		return 0, fmt.Errorf("it is over %d MiB", maxConversation>>20)
	}
	n, err := m.Reader.Read(p)
	m.read += int64(n)
	return n, err
}

// eachElement streams a JSON array. An element of another shape than T is skipped.
func eachElement[T any](r *run, f exported, visit func(element *T, offset int64) error) error {
	file, err := f.open()
	if err != nil {
		return err
	}
	defer file.Close()
	m := &meter{Reader: text.Reader(file), limit: maxConversation}
	decoder := json.NewDecoder(m)
	if start, _ := decoder.Token(); start != json.Delim('[') {
		return fmt.Errorf("%s does not hold a list in JSON, as one from %s does", f.name, r.label)
	}
	n := 0
	for ; err == nil && decoder.More() && r.ok(nil); n++ {
		var element T
		if err = decoder.Decode(&element); errors.As(err, new(*json.UnmarshalTypeError)) {
			r.skip(unread, fmt.Sprintf("%s entry %d", f.name, n+1), err)
			err = nil
		} else if err != nil {
			break
		} else if err := visit(&element, decoder.InputOffset()); err != nil {
			return err
		}
		m.limit = m.read + maxConversation
	}
	if err == nil && r.ok(nil) {
		if _, err = decoder.Token(); err == nil {
			_, err = io.Copy(io.Discard, m) // an archive tells of damage at the end
		}
	}
	if err != nil {
		return fmt.Errorf("%s is damaged or cut short after %d entries, which were read: %w", f.name, n, err)
	}
	return r.failure
}

// eachConversation streams all of an export's conversations. One damaged file does not hold up the others.
func eachConversation[T any](e *export, visit func(*T) error) (err error) {
	for _, f := range e.files {
		if f.is("conversations") && e.r.ok(nil) {
			err = errors.Join(err, eachElement(e.r, f, func(conversation *T, offset int64) error {
				e.r.progress(e.read+min(offset, f.size-1), e.total)
				return visit(conversation)
			}))
			e.read += f.size
		}
	}
	e.r.progress(e.total, e.total)
	return err
}

// attached writes a file that came with a message.
func attached(name, content string) string {
	return strings.TrimSpace("[attached: "+text.Line(name, 200)+"]\n"+content) + "\n\n"
}
