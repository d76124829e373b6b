package migrate

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

const (
	profileFile = "MEMORY.md"
	// maxPersona bounds what an import makes of system.md, which is sent with every message.
	maxPersona = 16 << 10
	maxNote    = 1 << 20
)

// blocks cuts Markdown into paragraphs and list items, which join to the same text again.
func blocks(content string) (found []string) {
	start, at, fenced, blank := 0, 0, false, false
	for line := range strings.Lines(content) {
		bare := strings.TrimSpace(line)
		if item := strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "* "); at > start && !fenced && bare != "" && (blank || item) {
			found, start = append(found, content[start:at]), at
		}
		fenced = fenced != (strings.HasPrefix(bare, "```") && strings.Count(bare, "```") == 1)
		at, blank = at+len(line), bare == ""
	}
	if at > start {
		found = append(found, content[start:])
	}
	return found
}

// unseen returns the blocks of a source's text that no earlier run took, and a function that records them as taken.
func (r *run) unseen(key, content string) (fresh []string, done func()) {
	ledger := r.recorded(key)
	taken := map[string]bool{}
	for _, mark := range strings.Fields(ledger) {
		taken[mark] = true
	}
	var marks strings.Builder
	for _, block := range blocks(strings.TrimSpace(strings.ReplaceAll(content, "\r\n", "\n"))) {
		sum := digest(strings.TrimSpace(block))
		if mark := fmt.Sprintf("%x", sum[:6]); !taken[mark] {
			fresh = append(fresh, block)
			marks.WriteString(" " + mark)
		}
	}
	// Redacted as a whole, since a private key may hold an empty line.
	return blocks(r.redact(strings.Join(fresh, ""))), func() {
		if marks.Len() > 0 {
			r.record(key, ledger+marks.String())
		}
	}
}

// note adds to a note what is new in a text. Source tells the text from others that go there.
func (r *run) note(at place, source, target, content string, outside bool) {
	if strings.TrimSpace(content) == "" || !r.ok(nil) {
		return
	}
	fresh, done := r.unseen(ledgerKey(r.kind, at.space, source), content)
	r.uses(at.space)
	added, err := r.append(at, target, fresh, outside)
	if err != nil {
		r.skip(notes, source, err)
		return
	}
	done()
	r.count(notes, added)
}

// append writes blocks to a note, or to several if they are too long for one.
func (r *run) append(at place, target string, fresh []string, outside bool) (added bool, err error) {
	outside = outside || at.others && at.space == r.Space
	rest := strings.TrimSpace(strings.Join(fresh, ""))
	for part := 1; rest != ""; part++ {
		piece, name := text.Head(rest, maxNote), strings.TrimSuffix(target, ".md")
		if end := strings.LastIndexByte(piece, '\n'); len(piece) < len(rest) && end > 0 {
			piece = piece[:end]
		}
		if rest = strings.TrimSpace(rest[len(piece):]); part > 1 {
			name = fmt.Sprintf("%s %d", name, part)
		}
		change := memory.Change{Space: at.space, Target: name + ".md", Exact: true, Content: piece, Outside: outside, Origin: store.Origin{Cause: store.ByCommand}}
		old, err := r.Memory.Read(change)
		if err != nil {
			return added, err
		} else if strings.Contains("\n"+old+"\n", "\n"+strings.TrimSpace(piece)+"\n") { // a run was cut short here
			continue
		}
		if added = true; !r.DryRun {
			if _, err := r.Memory.Write(r.ctx, change); err != nil {
				return added, err
			}
		}
	}
	return added, nil
}

// fill adds blocks to a text of limited size, as many as fit. The rest goes to a note.
func (r *run) fill(kind string, at place, source, content, old string, limit int, save func(more string) error) {
	fresh, done := r.unseen(ledgerKey(r.kind, kind, at.space, source), content)
	held := map[string]bool{}
	for _, block := range blocks(old) {
		held[strings.TrimSpace(block)] = true
	}
	fresh = slices.DeleteFunc(fresh, func(block string) bool { return held[strings.TrimSpace(block)] })
	fits, size := 0, len(old)+len("\n\n\n")
	for ; fits < len(fresh) && size+len(fresh[fits]) <= limit; fits++ {
		size += len(fresh[fits])
	}
	for fits > 0 && fits < len(fresh) && strings.HasPrefix(fresh[fits-1], "#") && !strings.Contains(strings.TrimSpace(fresh[fits-1]), "\n") {
		fits-- // a heading stays with what it heads
	}
	overflow := r.label + " " + strings.TrimSuffix(kind, " files")
	_, err := r.append(at, "notes/"+overflow, fresh[fits:], false)
	if err == nil && fits > 0 {
		err = save(strings.TrimSpace(strings.Join(fresh[:fits], "")))
	}
	if err != nil {
		r.skip(kind, source, err)
		return
	}
	if fits < len(fresh) {
		r.uses(at.space)
		r.advise("Part of %s is too long for every prompt. It is in the note %q of the space %s, where recall finds it.", source, overflow, at.space)
	}
	done()
	r.count(kind, len(fresh) > 0)
}

// profile adds to a space's MEMORY.md.
func (r *run) profile(at place, source, content string) {
	if strings.TrimSpace(content) == "" || !r.ok(nil) {
		return
	} else if at.others && at.space == r.Space {
		r.note(at, source, "notes/"+r.label+" groups", content, true)
		return
	}
	old, err := r.Memory.Read(memory.Change{Space: at.space, Target: profileFile})
	r.ok(err)
	r.uses(at.space)
	// Some room is left for what Weft learns next.
	r.fill(notes, at, source, content, old+r.profiles[at.space], memory.ProfileSize*3/4, func(more string) (err error) {
		if r.DryRun {
			r.profiles[at.space] += "\n\n" + more
			return nil
		}
		_, err = r.append(at, profileFile, []string{more}, false)
		return err
	})
}

// persona adds the main agent's instructions to system.md.
func (r *run) persona(at place, source, content string) {
	if strings.TrimSpace(content) == "" || !r.ok(nil) {
		return
	} else if at.space != memory.Owner { // system.md holds in every space
		r.note(at, "persona "+source, "notes/"+r.label+" persona", content, false)
		r.advise("The persona of the space %s is in its note %q. To use it, make it the prompt of a named agent.", at.space, r.label+" persona")
		return
	}
	old, err := r.Home.Instructions()
	r.ok(err)
	r.fill(personas, at, source, content, old, maxPersona, func(more string) error {
		r.advise("Read %s: it now holds instructions that were written for %s.", r.Home.System(), r.label)
		if r.DryRun {
			return nil
		}
		return disk.Update(r.Home.System(), r.Home.EditLock(), func(data []byte) ([]byte, error) {
			return []byte(strings.TrimLeft(strings.TrimRight(text.Decode(data), "\r\n")+"\n\n", "\n") + more + "\n"), nil
		})
	})
}

// profileFiles imports those of the named files that a folder has.
func (r *run) profileFiles(at place, dir string, names ...string) {
	for _, name := range names {
		file := inFolder(dir, name)
		r.profile(at, r.short(file), r.text(notes, file))
	}
}

func (r *run) personaFiles(at place, dir string, names ...string) {
	for _, name := range names {
		file := inFolder(dir, name)
		r.persona(at, r.short(file), r.text(personas, file))
	}
}

func (r *run) noteFile(at place, file, target string) {
	r.note(at, r.short(file), target, r.text(notes, file), false)
}

// memoryFolder imports a folder of Markdown: its MEMORY.md, daily logs and notes.
func (r *run) memoryFolder(at place, dir string, deep bool) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error { // each error is reported
		file := filepath.Join(dir, name)
		switch extension := strings.ToLower(path.Ext(name)); {
		case err != nil:
			r.unreadable(notes, file, err)
		case name == ".":
		case entry.IsDir() && (!deep || entry.Name()[0] == '.'):
			return fs.SkipDir
		case entry.IsDir() || entry.Name()[0] == '.' || extension == ".bak" || strings.HasPrefix(extension, ".sqlite"):
		case extension != ".md" && extension != ".txt":
			r.skip(notes, r.short(file), "it is not Markdown")
		case strings.EqualFold(name, profileFile):
			r.profileFiles(at, dir, name)
		default:
			r.noteFile(at, file, noteTarget(name))
		}
		return r.failure
	})
}

func noteTarget(name string) string {
	name = strings.TrimSuffix(name, path.Ext(name))
	if _, err := time.Parse(time.DateOnly, text.Head(name, len(time.DateOnly))); err == nil && !strings.Contains(name, "/") {
		return memory.Daily + "/" + segment(name) + ".md"
	}
	parts := strings.Split(strings.TrimPrefix(name, "notes/"), "/")
	for i, part := range parts {
		parts[i] = segment(part)
	}
	return "notes/" + strings.Join(parts, "/") + ".md"
}

// segment makes a name fit to be that of a note or its folder.
func segment(name string) string {
	name = strings.Trim(text.Head(strings.Map(func(c rune) rune {
		if strings.ContainsRune(`<>:"|?*#^[]/\`, c) || unicode.IsControl(c) {
			return '-'
		}
		return c
	}, name), 150), ". ")
	if name == "" {
		return "Untitled"
	}
	return name
}

func slug(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text.Head(name, 100)), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }), "-")
}
