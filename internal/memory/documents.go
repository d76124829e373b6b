package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/ingest"
	"example.com/weft/internal/memory/rank"
	"example.com/weft/internal/memory/terms"
	"example.com/weft/internal/text"
)

// Reading is the Task of ingesting, counted in files.
const Reading Task = "Reading documents"

// isDocument tells a document, which goes by its full path, from a note, which goes by its path in the space.
func isDocument(name string) bool { return filepath.IsAbs(name) }

// documentTag is held by a document's first entry.
func documentTag(name string) terms.Term { return terms.Hash("document " + name) }

// listDocuments adds the documents at top, a file or a folder, to l. Like
// list, it leaves out hidden names and symbolic links and calls enter first.
func (s *space) listDocuments(l *listing, top string, enter func(dir string) error) error {
	notes, _ := os.Stat(s.opts.Dir) // no space may read another's
	var walk func(name string, info fs.FileInfo) error
	walk = func(name string, info fs.FileInfo) error {
		if !info.IsDir() {
			if info.Mode().IsRegular() && ingest.Supported(name) {
				l.addFile(name, stampOf(name, info)+2*int64(info.Mode().Perm())) // it may have become readable
			} else {
				l.other++
			}
			return nil
		}
		if os.SameFile(info, notes) {
			return nil
		}
		if err := enter(name); err != nil {
			return err
		}
		l.folders[name] = stampOf(name, info)
		children, err := os.ReadDir(name)
		if err != nil {
			l.unread = append(l.unread, namedError(err))
		}
		for _, child := range children {
			if strings.HasPrefix(child.Name(), ".") || strings.HasPrefix(child.Name(), "~$") { // Word's lock files
				continue
			}
			if info, err := child.Info(); err == nil {
				if err := walk(path.Join(name, child.Name()), info); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := enter(top); err != nil {
		return err
	}
	l.folders[top] = 0 // while it is missing
	if info, err := os.Stat(top); err == nil {
		l.folders[top] = stampOf(top, info)
		return walk(top, info)
	}
	return nil
}

// namedError puts the path first in an error of the file system, as the readers do in theirs.
func namedError(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", failure.Path, failure.Err)
	}
	return err
}

// listShelf adds every ingested document to l.
func (s *space) listShelf(l *listing, enter func(dir string) error) error {
	paths, err := s.shelf()
	for _, top := range paths {
		if err := s.listDocuments(l, top, enter); err != nil {
			return err
		}
	}
	return err
}

// writeDocuments indexes the named documents, removes those with no stamp, and
// tells each of every one. Reading is slow, so it happens between transactions.
func (s *space) writeDocuments(ctx context.Context, names []string, stamps map[string]int64, each func(name string, failure error)) error {
	for len(names) > 0 {
		withheld, err := s.withheld()
		if err != nil {
			return err
		}
		var batch [][]index.Entry
		for size, start := 0, time.Now(); len(batch) < len(names) && size < 4*batchSize && time.Since(start) < time.Second && ctx.Err() == nil; {
			name := names[len(batch)]
			var doc ingest.Document
			var failure error
			if stamps[name] != 0 {
				doc, failure = ingest.Read(name)
			}
			entries := slices.DeleteFunc(documentEntries(name, doc, s.opts.Location), func(e index.Entry) bool {
				return len(withheld) > 0 && withheld[passageHash(e.Text)]
			})
			if len(entries) > 0 {
				entries[0].Tags = append(slices.Clip(entries[0].Tags), documentTag(name))
			}
			batch, size = append(batch, entries), size+len(entries)+1
			each(name, namedError(failure))
		}
		err = s.index.Write(func(w *index.Writer) error {
			for i, entries := range batch {
				if err := w.ReplaceFile(names[i], stamps[names[i]], entries); err != nil {
					return err
				}
			}
			return nil
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		names = names[len(batch):]
	}
	return nil
}

// documentEntries returns the entries of a document. Their Line counts in the document's unit.
func documentEntries(name string, doc ingest.Document, zone *time.Location) (entries []index.Entry) {
	if doc.Unit == ingest.Line {
		entries = noteEntries(name, doc.Text, zone)
	} else {
		title, heading := terms.Of(strings.TrimSuffix(path.Base(name), path.Ext(name))), ""
		for _, part := range doc.Parts {
			if isHeading(part.Text) {
				heading = ""
			}
			around := slices.Concat(title, terms.Of(heading))
			// With no line breaks, a part of an entry has the number of the whole.
			for _, piece := range pieces(strings.Join(strings.Fields(part.Text), " ")) {
				e := index.Entry{Source: name, Line: part.Number, Text: strings.TrimSpace(piece), Words: append(terms.Of(piece), around...)}
				if len(entries) < opening {
					e.Tags = []terms.Term{rank.TargetTag(linkTag(noteName(name)))}
				}
				entries = append(entries, e)
			}
			if isHeading(part.Text) {
				heading = text.Line(part.Text, wrapWidth)
			}
		}
	}
	for i := range entries {
		entries[i].Kind, entries[i].Outside = index.Document, true
	}
	return entries
}

// citeUnit respells the source of a passage whose document has no lines, as report.pdf#page=3.
func citeUnit(p *event.Passage) {
	name := fileOfPassage(*p)
	if unit := ingest.UnitOf(name); p.ID == "" && isDocument(name) && unit != ingest.Line {
		p.Source = name + "#" + string(unit) + "=" + strings.TrimPrefix(p.Source, name+":")
	}
}

// addDocuments adds the indexed documents to c, behind the notes.
func (c catalog) addDocuments(v *index.View) error {
	stamps, err := v.Stamps()
	for _, name := range slices.Sorted(maps.Keys(stamps)) {
		if key := nameKey(noteName(name)); isDocument(name) {
			c[key] = append(c[key], name)
		}
	}
	return err
}

var errNoDocument = errors.New("no such document was ingested")

// getDocument is Get for documents. It reads only a file that a sweep has just
// found, so a name cannot lead out of what was ingested.
func (m *Memory) getDocument(spaceName, name string, first, last int) (got Text, err error) {
	for unit, around := range map[ingest.Unit]int{ingest.Page: 0, ingest.Paragraph: 5} {
		file, number, _ := strings.Cut(name, "#"+string(unit)+"=")
		if n, err := strconv.Atoi(number); err == nil {
			if name = file; first == 0 && last == 0 {
				first, last = n-around, n+around
			}
		}
	}
	documents := catalog{}
	err = m.use(spaceName, func(s *space) error { return s.read(m.life, nil, documents.addDocuments) })
	if err != nil {
		return got, err
	}
	file, ok := documents.find(bareName(name))
	if !ok { // Render respells brackets in a source
		for _, paths := range documents {
			if at := slices.IndexFunc(paths, func(p string) bool { return labelText(p) == name }); at >= 0 {
				file, ok = paths[at], true
			}
		}
	}
	if !ok {
		return got, fmt.Errorf("%s: %w; search to find what there is", name, errNoDocument)
	}
	doc, err := ingest.Read(file)
	if err != nil {
		return got, err
	}
	stretch, err := doc.Stretch(first, last)
	if err != nil {
		return got, fmt.Errorf("%s: %w", file, err)
	}
	return Text{file, stretch, true}, nil
}

// findInDocuments notes in f the documents that hold its text, and the passages to take out of the index.
func (m *Memory) findInDocuments(ctx context.Context, f *Forgetting) error {
	found := newListing()
	var withheld map[string]bool
	err := m.use(f.space, func(s *space) (err error) {
		withheld, err = s.withheld()
		return errors.Join(err, s.listShelf(&found, func(string) error { return ctx.Err() }))
	})
	if err != nil {
		return err
	}
	f.documents = map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(found.files)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		doc, _ := ingest.Read(name) // what cannot be read is not in the index
		if !f.finds(doc.Text) && !f.finds(name) {
			continue
		}
		f.Kept, f.documents[name] = append(f.Kept, filepath.FromSlash(name)), found.files[name]
		for _, e := range documentEntries(name, doc, m.opts.Location) {
			if hash := passageHash(e.Text); f.finds(e.Text) && !withheld[hash] {
				f.hashes = append(f.hashes, hash)
			}
		}
	}
	f.Excerpts = len(f.hashes)
	return nil
}

// withhold keeps the documents' passages that f found out of the index, now and whenever it is rebuilt.
func (s *space) withhold(ctx context.Context, f *Forgetting) error {
	if len(f.hashes) > 0 {
		if err := s.editList(withheldFile, func(old []string) ([]string, error) { return append(old, f.hashes...), nil }); err != nil {
			return err
		}
	}
	return s.writeDocuments(ctx, slices.Sorted(maps.Keys(f.documents)), f.documents, func(string, error) {})
}
