package memory

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"example.com/weft/internal/text"
)

const (
	profileFile = "MEMORY.md"
	// ProfileSize is the most bytes of MEMORY.md that go into the system prompt.
	ProfileSize = 4000
	// maxNote is the size of the largest file that is read.
	maxNote = 64 << 20
)

// Profile returns the space's MEMORY.md for the system prompt: at most
// ProfileSize bytes of whole lines, and no outside text. Recall finds the rest.
func (m *Memory) Profile(space string) (string, error) {
	content, err := m.readFile(space, profileFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	profile := forPrompt(unixLines(content))
	if len(profile) > ProfileSize {
		profile = text.Head(profile, ProfileSize)
		if end := strings.LastIndexByte(profile, '\n'); end >= ProfileSize/2 {
			profile = profile[:end]
		}
	}
	return strings.TrimSpace(profile), err
}

// forPrompt is the profile without its citations and its outside text.
func forPrompt(content string) string {
	var profile strings.Builder
	for _, l := range noteLines(content) {
		if !l.outside {
			profile.WriteString(uncited(l.text))
		}
	}
	return profile.String()
}

func unixLines(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// withoutBareReturns turns the line ends of old Macs into plain ones, and leaves CRLF.
func withoutBareReturns(s string) string {
	if !strings.Contains(s, "\r") {
		return s
	}
	return strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(s)
}

func (m *Memory) readFile(space, name string) (string, error) {
	root, err := os.OpenRoot(m.dir(space))
	if err != nil {
		return "", err
	}
	defer root.Close()
	return readNote(root, name)
}

func readNote(root *os.Root, name string) (string, error) {
	name = filepath.FromSlash(name)
	info, err := root.Stat(name)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a file", name)
	case info.Size() > maxNote:
		return "", fmt.Errorf("%s is larger than %d MiB; split it into several notes", name, maxNote>>20)
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data := make([]byte, info.Size())
	n, err := io.ReadFull(file, data)
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) {
		return "", err
	}
	return withoutBareReturns(text.Decode(data[:n])), nil
}

// nameKey is equal for names that differ only in case or Unicode composition.
func nameKey(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(name)
	}
	return norm.NFC.String(cases.Fold().String(name))
}

// A catalog is the paths of a space's notes, by the key of their names.
type catalog map[string][]string

func (m *Memory) catalog(space string) (catalog, error) {
	c := catalog{}
	err := fs.WalkDir(os.DirFS(m.dir(space)), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case name == "." || err != nil && !errors.Is(err, fs.ErrPermission):
			return err
		case d.IsDir() && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case d.Type().IsRegular() && isMarkdown(name):
			key := nameKey(noteName(name))
			c[key] = append(c[key], name)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return c, err
}

// find returns the path of the note that a name or a path stands for, in any letter case.
func (c catalog) find(name string) (string, bool) {
	paths := c[nameKey(noteName(name))]
	file := path.Join(path.Dir(name), noteName(name)+".md")
	if i := slices.IndexFunc(paths, func(p string) bool { return p == name || p == file || p == "notes/"+file }); i >= 0 {
		return paths[i], true
	}
	if i := slices.IndexFunc(paths, func(p string) bool {
		return strings.HasSuffix("/"+nameKey(p), "/"+nameKey(file)) || strings.HasSuffix("/"+nameKey(p), "/"+nameKey(name))
	}); i >= 0 {
		return paths[i], true
	}
	return "", false
}

// bareName takes a note's name out of a link, if it is given as one.
func bareName(name string) string {
	if links := linksIn(name); len(links) > 0 {
		return links[0]
	}
	return strings.ReplaceAll(strings.TrimSpace(name), `\`, "/")
}
