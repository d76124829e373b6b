package memory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/event"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// Forgotten stands where something was forgotten.
const Forgotten = "[forgotten]"

// A Forgetting is everything that holds a text in one space.
type Forgetting struct {
	// Passages are the lines of notes and the messages that hold it.
	Passages []event.Passage `json:"passages"`
	// Copies counts its other traces in the store.
	Copies int `json:"copies"`
	// Excerpts counts the passages of documents that leave the index.
	Excerpts int `json:"excerpts"`
	// Kept names the files that hold it, or may, and that Weft does not change.
	Kept []string `json:"kept"`
	// Backups names the earlier homes and stores, which are not searched.
	Backups []string `json:"backups,omitempty"`

	space string
	eraser
	// documents are the stamps of those that hold the text, and hashes stand for the excerpts.
	documents map[string]int64
	hashes    []string
}

// Empty reports whether there is nothing to forget.
func (f *Forgetting) Empty() bool { return len(f.Passages)+f.Copies+f.Excerpts == 0 }

// An eraser finds some texts, whatever their letter case and line breaks.
type eraser struct{ pattern *regexp.Regexp }

func newEraser(texts ...string) (eraser, error) {
	var choices []string
	for _, s := range texts {
		// Recalled copies are on one line, with a mark for each break and no <. Quoted code spells its breaks out.
		for _, form := range slices.Compact([]string{norm.NFC.String(s), norm.NFD.String(s)}) {
			words := strings.Fields(regexp.QuoteMeta(form))
			choices = append(choices, strings.NewReplacer("<", "[<‹]", "'", "['’]", "’", "['’]").Replace(strings.Join(words, `(?:[\s\p{Zs}⏎]|\\[nrt])+`)))
		}
	}
	pattern, err := regexp.Compile("(?i)" + regexp.QuoteMeta(Forgotten) + "|" + strings.Join(choices, "|"))
	return eraser{pattern}, err
}

// erase replaces each match. A match inside a longer word counts only for a
// long text, so that forgetting "Ann" spares "planning".
func (e eraser) erase(s string) string {
	const standsAlone = 8
	var out strings.Builder
	done := 0
	for _, at := range e.pattern.FindAllStringIndex(s, -1) {
		if at[1]-at[0] < standsAlone && (joined(s, at[0]) || joined(s, at[1])) {
			continue
		}
		out.WriteString(s[done:at[0]] + Forgotten)
		done = at[1]
	}
	if done == 0 {
		return s
	}
	return out.String() + s[done:]
}

// joined reports whether a word of a script with spaces runs across that offset.
func joined(s string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(s[:at])
	after, _ := utf8.DecodeRuneInString(s[at:])
	inWord := func(r rune) bool { return unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek, unicode.Digit) }
	return inWord(before) && inWord(after) && unicode.IsDigit(before) == unicode.IsDigit(after)
}

func (e eraser) finds(s string) bool { return e.erase(s) != s }

// PlanForget finds what Forget would remove: the text wherever it stands, and
// the facts that were distilled from it in other words. It changes nothing.
func (m *Memory) PlanForget(ctx context.Context, space, what string) (*Forgetting, error) {
	if what = strings.TrimSpace(what); len(what) < 3 || len(what) > 4000 {
		return nil, errors.New("give the words to forget, from 3 to 4,000 bytes of them")
	}
	f := &Forgetting{space: space, Passages: []event.Passage{}}
	var err error
	if f.eraser, err = newEraser(what); err != nil {
		return nil, err
	}
	traces, err := m.opts.Log.FindTraces(space, f.erase)
	if err != nil {
		return nil, err
	}
	notes, err := m.allNotes(ctx, space)
	if err != nil {
		return nil, err
	}
	if retold := retellings(what, traces.Messages, notes); len(retold) > 0 {
		if f.eraser, err = newEraser(append(retold, what)...); err != nil {
			return nil, err
		}
		if traces, err = m.opts.Log.FindTraces(space, f.erase); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		if f.finds(name) {
			f.Passages = append(f.Passages, event.Passage{Source: name, Text: "(the note's name)"})
		}
		for _, at := range f.pattern.FindAllStringIndex(notes[name], -1) {
			start := strings.LastIndexByte(notes[name][:at[0]], '\n') + 1
			rest, _, _ := strings.Cut(notes[name][at[1]:], "\n")
			p := event.Passage{Source: fmt.Sprintf("%s:%d", name, strings.Count(notes[name][:start], "\n")+1), Text: notes[name][start:at[1]] + rest}
			if f.finds(p.Text) && !slices.Contains(f.Passages, p) {
				f.Passages = append(f.Passages, p)
			}
		}
	}
	for _, said := range traces.Messages {
		f.Passages = append(f.Passages, passageOf(said))
	}
	f.Copies = traces.Copies
	if f.Kept, err = m.keptCopies(ctx, f.eraser); err != nil {
		return nil, err
	}
	if m.opts.Backups != nil {
		f.Backups = m.opts.Backups()
	}
	err = m.findInDocuments(ctx, f)
	slices.Sort(f.Kept)
	f.Kept = slices.Compact(f.Kept)
	return f, err
}

// retellings returns the facts that cite one of the messages and say much the same as what.
func retellings(what string, messages []store.Message, notes map[string]string) (retold []string) {
	cited := map[string]bool{}
	for _, message := range messages {
		cited[sourceOf(message.Conversation, message.ID)] = true
	}
	words := wordsOf(what)
	for name, content := range notes {
		for line := range strings.Lines(content) {
			if !strings.Contains(line, "<!-- chat:") {
				continue
			}
			f := parseFact(name, line)
			f.text, _, _ = strings.Cut(strings.TrimPrefix(f.text, "~~"), "~~")
			if cited[f.source] && len(f.text) >= 3 && (shared(words, wordsOf(f.text)) > grounded || shared(wordsOf(f.text), words) > grounded) {
				retold = append(retold, f.text)
			}
		}
	}
	return retold
}

// allNotes reads every note of a space, by path.
func (m *Memory) allNotes(ctx context.Context, space string) (map[string]string, error) {
	found, err := list(m.dir(space), func(string) error { return ctx.Err() })
	notes := map[string]string{}
	for name := range found.files {
		if err == nil {
			notes[name], err = m.readFile(space, name)
		}
	}
	return notes, err
}

// Forget removes what a plan found, and any newer trace of the same text, from
// the notes, the store and the index, down to the bytes in their files. It
// cannot be undone. If it is interrupted, running it again finishes the job.
func (m *Memory) Forget(ctx context.Context, f *Forgetting) error {
	return m.atDesk(ctx, f.space, store.Origin{}, func(d *desk) error {
		if err := d.noticeAll(); err != nil {
			return err
		}
		notes, err := m.allNotes(ctx, f.space)
		if err != nil {
			return err
		}
		for name, content := range notes {
			if f.finds(content) || f.finds(name) {
				if err := d.eraseNote(name, f.eraser); err != nil {
					return err
				}
			}
		}
		// The history records the lines that went, and so is rewritten after them.
		if err := errors.Join(d.noticeAll(), m.opts.Log.Rewrite(f.space, f.erase)); err != nil {
			return err
		}
		if err := m.use(f.space, func(s *space) error { return s.withhold(ctx, f) }); err != nil {
			return err
		}
		return errors.Join(m.scrubIndex(ctx, f.space), m.scrubLogs(f.eraser))
	})
}

// scrubLogs blots the text out in place, as a server may be writing to the same files.
func (m *Memory) scrubLogs(e eraser) (err error) {
	entries, _ := os.ReadDir(m.opts.Logs) // there may be no logs
	for _, entry := range entries {
		name := filepath.Join(m.opts.Logs, entry.Name())
		data, failure := os.ReadFile(name)
		if failure != nil || !e.finds(string(data)) {
			continue
		}
		file, failure := os.OpenFile(name, os.O_WRONLY, 0)
		if failure == nil {
			_, failure = file.Write(e.pattern.ReplaceAllFunc(data, func(found []byte) []byte { return bytes.Repeat([]byte("*"), len(found)) }))
			failure = errors.Join(failure, file.Close())
		}
		err = errors.Join(err, failure)
	}
	return err
}

// eraseNote drops the list items that hold the text, erases it from other
// lines, and from the note's name.
func (d *desk) eraseNote(name string, e eraser) error {
	raw, err := d.root.ReadFile(filepath.FromSlash(name))
	if err != nil {
		return err
	}
	var kept strings.Builder
	for line := range strings.Lines(editable(string(raw))) {
		if !startsItem(strings.TrimSpace(line)) || !e.finds(line) {
			kept.WriteString(line)
		}
	}
	content := e.erase(kept.String())
	if err := disk.Swap(d.root, filepath.FromSlash(name), string(raw), content, 0o600); err != nil {
		return fmt.Errorf("%s: %w; try again", name, err)
	}
	if strings.TrimSpace(content) == "" {
		return d.root.Remove(filepath.FromSlash(name))
	}
	if !e.finds(noteName(name)) {
		return nil
	}
	renamed := path.Join(path.Dir(name), fmt.Sprintf("Forgotten %d.md", time.Now().UnixNano()))
	return d.root.Rename(filepath.FromSlash(name), filepath.FromSlash(renamed))
}

// keptCopies names the files in Options.Others that hold the text.
func (m *Memory) keptCopies(ctx context.Context, e eraser) ([]string, error) {
	const maxRead, maxFiles = 16 << 20, 20_000
	kept, files := []string{}, 0
	for _, top := range m.opts.Others {
		err := filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
			if files++; files > maxFiles {
				return fs.SkipAll
			}
			if err != nil || !entry.Type().IsRegular() {
				return ctx.Err()
			}
			if info, err := entry.Info(); err == nil && info.Size() <= maxRead {
				if data, err := os.ReadFile(name); err == nil && e.finds(text.Decode(data)) {
					kept = append(kept, name)
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// Describe shows people what will be removed, and what cannot be.
func (f *Forgetting) Describe() string {
	const maxShown = 30
	var lines []string
	for _, p := range f.Passages[:min(len(f.Passages), maxShown)] {
		from := 0
		if at := f.pattern.FindStringIndex(p.Text); at != nil {
			from = max(at[0]-50, 0)
		}
		where := p.Source
		if p.ID != "" {
			where = sourceOf(p.Source, p.ID)
		}
		lines = append(lines, "  "+where+"  "+text.Line(text.Tail(p.Text, len(p.Text)-from), 160))
	}
	if more := len(f.Passages) - maxShown; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more lines and messages", more))
	}
	if f.Copies > 0 {
		lines = append(lines, fmt.Sprintf("  copies in recalled passages, summaries, tool calls, undo history and the audit table: %d", f.Copies))
	}
	if f.Excerpts > 0 {
		lines = append(lines, fmt.Sprintf("  passages of documents, from the index only: %d", f.Excerpts))
	}
	if f.Empty() {
		lines = []string{"This memory holds nothing with those words."}
	} else {
		lines = append([]string{"To be removed for good:"}, lines...)
	}
	for _, name := range f.Kept {
		lines = append(lines, "Weft does not change this file, which holds it too: "+name)
	}
	for _, name := range f.Backups {
		lines = append(lines, "This copy from before a restore or an upgrade may hold it until you delete it: "+name)
	}
	return strings.Join(append(lines, "Exports and backups that you made, and what a model provider has kept, are beyond Weft's reach."), "\n")
}

// DeleteConversations removes conversations from the log and from search, down to the bytes in their files.
func (m *Memory) DeleteConversations(ctx context.Context, list []store.Conversation) error {
	spaces := map[string]bool{}
	var failures []error
	for _, c := range list {
		failures, spaces[c.Space] = append(failures, m.opts.Log.Delete(ctx, c.ID)), true
	}
	for space := range spaces {
		failures = append(failures, m.scrubIndex(context.WithoutCancel(ctx), space))
	}
	return errors.Join(append(failures, m.opts.Log.Scrub())...)
}
