// Package ingest reads the user's documents as text that can be cited.
package ingest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"example.com/weft/internal/document"
	"example.com/weft/internal/text"
)

// A Unit is what the numbers of a document's parts count.
type Unit string

// Markdown and text are cited by line, PDF by page, and HTML and DOCX by paragraph.
const (
	Line      Unit = "line"
	Page      Unit = "page"
	Paragraph Unit = "paragraph"
)

// A Document is a file's text. Lines end in "\n".
type Document struct {
	// Text is the whole: the file itself for Markdown and text, and otherwise the parts with empty lines between them.
	Text  string
	Unit  Unit
	Parts []Part
}

// A Part is a page, a paragraph, or a run of lines between empty ones. It is never blank.
type Part struct {
	Text string
	// Number counts from 1. For a run of lines it is the first one's.
	Number int
}

type format struct {
	maxMiB int64
	unit   Unit
	read   func([]byte) (Document, error)
}

func formatOf(path string) (format, bool) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".md", ".markdown", ".txt", ".text":
		return format{64, Line, readText}, true
	case ".html", ".htm", ".xhtml":
		return format{32, Paragraph, readHTML}, true
	case ".pdf":
		return format{256, Page, readPDF}, true
	case ".docx":
		return format{256, Paragraph, readDOCX}, true
	}
	return format{unit: Line}, false
}

// Supported reports whether Read takes files with this name's ending.
func Supported(path string) bool {
	_, ok := formatOf(path)
	return ok
}

// UnitOf returns the Unit that Read gives a file of this name.
func UnitOf(path string) Unit {
	f, _ := formatOf(path)
	return f.unit
}

// Stretch returns the lines, pages or paragraphs from first to last. 0 leaves that end open.
func (d Document) Stretch(first, last int) (string, error) {
	parts, gap := d.Parts, "\n\n"
	if d.Unit == Line {
		parts, gap = nil, ""
		for line := range strings.Lines(d.Text) {
			parts = append(parts, Part{line, len(parts) + 1})
		}
	}
	var shown []string
	end := 1
	for _, part := range parts {
		if end = part.Number; end >= first && (last <= 0 || end <= last) {
			shown = append(shown, part.Text)
		}
	}
	if first > end {
		return "", fmt.Errorf("its text ends at %s %d", d.Unit, end)
	}
	return strings.Join(shown, gap), nil
}

// Read returns the text of a file. Its error names the file and says what to do.
func Read(path string) (Document, error) {
	f, ok := formatOf(path)
	if !ok {
		return Document{}, fmt.Errorf("%s: Weft reads Markdown, text, HTML, PDF and DOCX; save it as one of those", path)
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return Document{}, err
	case !info.Mode().IsRegular():
		return Document{}, fmt.Errorf("%s: it is not an ordinary file", path)
	case info.Size() > f.maxMiB<<20:
		return Document{}, fmt.Errorf("%s: it is over %d MiB; split it into smaller files", path, f.maxMiB)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return Document{}, err
	}
	doc, err := f.read(data)
	if err != nil {
		return Document{}, fmt.Errorf("%s: %w", path, err)
	}
	return doc, nil
}

func readText(data []byte) (Document, error) {
	whole := text.Decode(data)
	if strings.Contains(whole, "\x00") {
		return Document{}, errors.New("it is not text, or is UTF-16 without a byte order mark; save it as UTF-8")
	}
	if !utf8.Valid(data) && strings.ContainsRune(whole, utf8.RuneError) {
		return Document{}, errors.New("its letters are in another encoding than UTF-8 or UTF-16; save it as UTF-8")
	}
	whole = strings.ReplaceAll(strings.ReplaceAll(whole, "\r\n", "\n"), "\r", "\n")
	return Document{whole, Line, runs(whole)}, nil
}

// runs splits s at its blank lines.
func runs(s string) (parts []Part) {
	var at, number, start int
	inRun := false
	for line := range strings.Lines(s) {
		number++
		blank := strings.TrimSpace(line) == ""
		if !blank && !inRun {
			start, parts = at, append(parts, Part{Number: number})
		}
		if at, inRun = at+len(line), !blank; inRun {
			parts[len(parts)-1].Text = strings.TrimSuffix(s[start:at], "\n")
		}
	}
	return parts
}

// readHTML keeps the whole page, as a guess at the main content would lose text from exports and notes.
func readHTML(data []byte) (Document, error) {
	markdown, err := document.HTML(data, "")
	parts := runs(markdown)
	for i := range parts {
		parts[i].Number = i + 1
	}
	return Document{markdown, Paragraph, parts}, err
}

func readPDF(data []byte) (Document, error) {
	pages, err := document.PDF(data)
	return numbered(Page, pages), err
}

func readDOCX(data []byte) (Document, error) {
	paragraphs, err := document.DOCX(data)
	return numbered(Paragraph, paragraphs), err
}

func numbered(unit Unit, pieces []string) Document {
	doc := Document{Unit: unit}
	var kept []string
	for i, piece := range pieces {
		if strings.TrimSpace(piece) != "" {
			doc.Parts, kept = append(doc.Parts, Part{piece, i + 1}), append(kept, piece)
		}
	}
	doc.Text = strings.Join(kept, "\n\n")
	return doc
}

// Text is Read's text for a file that is in memory, and whose name is Supported.
func Text(name string, data []byte) (string, error) {
	f, ok := formatOf(name)
	if !ok {
		return "", errors.New("it is not Markdown, text, HTML, PDF or DOCX")
	}
	doc, err := f.read(data)
	return doc.Text, err
}
