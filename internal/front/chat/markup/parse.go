// Package markup turns Markdown into the messages of a chat service.
//
// The Markdown tree is flattened into plain text with runs of style. The text
// is cut first and each piece is then marked up by itself, so no cut can fall
// inside a tag, an entity or a fence.
package markup

import (
	"cmp"
	"fmt"
	"html"
	"net/url"
	"strings"
	"sync"
	"unicode"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	gtext "github.com/yuin/goldmark/text"

	"example.com/weft/internal/text"
)

type style struct {
	bold, italic, strike, code, pre, quote bool
	language, link                         string
}

// A span is text in one style.
type span struct {
	style
	text string
}

// A document is text, and where in it each style ends.
type document struct {
	source []byte
	text   strings.Builder
	runs   []run
}

type run struct {
	style
	end int
}

var markdown = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough)).Parser()
})

func parse(source string) *document {
	d := &document{source: []byte(text.Visible(source))}
	if tangled(d.source) {
		d.add(string(d.source), style{})
	} else {
		d.blocks(markdown().Parse(gtext.NewReader(d.source)), style{}, "", "\n\n")
	}
	return d
}

// tangled reports whether a paragraph has so much markup that parsing it would take quadratic time.
func tangled(source []byte) bool {
	const mostMarks, deepest = 20_000, 200
	marks := 0
	for line := range strings.Lines(string(source)) {
		rest := strings.TrimLeft(line, " \t>-+*.)0123456789")
		if rest == line && strings.TrimSpace(line) == "" {
			marks = 0
		}
		for _, mark := range []string{"[", "*", "_", "`", "<", "~"} {
			marks += strings.Count(line, mark)
		}
		if marks > mostMarks || len(line)-len(rest) > deepest && strings.Contains(line[:deepest], " ") || strings.HasPrefix(line, strings.Repeat(">", deepest)) {
			return true
		}
	}
	return false
}

func (d *document) add(s string, in style) {
	if s == "" {
		return
	}
	d.text.WriteString(s)
	if last := len(d.runs) - 1; last >= 0 && d.runs[last].style == in {
		d.runs = d.runs[:last]
	}
	d.runs = append(d.runs, run{in, d.text.Len()})
}

func (d *document) blocks(parent ast.Node, in style, indent, gap string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if n != parent.FirstChild() {
			d.add(gap+indent, in)
		}
		d.block(n, in, indent)
	}
}

func (d *document) block(node ast.Node, in style, indent string) {
	lines := func() string { return string(node.Lines().Value(d.source)) }
	switch n := node.(type) {
	case *ast.Heading:
		in.bold = true
		d.inline(n, in)
	case *ast.FencedCodeBlock:
		language := string(n.Language(d.source))
		if len(language) > 20 || strings.Trim(strings.ToLower(language), "abcdefghijklmnopqrstuvwxyz0123456789+#-") != "" {
			d.add(string(n.Info.Value(d.source))+"\n", in)
			language = ""
		}
		d.add(strings.TrimSuffix(lines(), "\n"), style{pre: true, language: language})
	case *ast.CodeBlock:
		d.add(strings.TrimSuffix(lines(), "\n"), style{pre: true})
	case *ast.HTMLBlock:
		source := lines()
		if n.HasClosure() {
			source += string(n.ClosureLine.Value(d.source))
		}
		d.add(strings.TrimSuffix(source, "\n"), in)
	case *ast.ThematicBreak:
		d.add("———", in)
	case *ast.Blockquote:
		in.quote = true
		d.blocks(n, in, indent, "\n\n")
	case *ast.List:
		for i, item := 0, n.FirstChild(); item != nil; i, item = i+1, item.NextSibling() {
			marker := "• "
			if n.IsOrdered() {
				marker = fmt.Sprintf("%d. ", n.Start+i)
			}
			if i > 0 {
				marker = "\n" + indent + marker
			}
			d.add(marker, in)
			d.blocks(item, in, indent+"   ", "\n")
		}
	case *east.Table:
		d.add(d.table(n), style{pre: true})
	default:
		d.inline(n, in)
	}
}

// table lines the cells up, for a fixed-width font.
func (d *document) table(n *east.Table) string {
	const widest = 40
	var rows [][]string
	widths := map[int]int{}
	for row := n.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			content := d.words(cell)
			widths[len(cells)] = min(max(widths[len(cells)], uniseg.StringWidth(content)), widest)
			cells = append(cells, content)
		}
		rows = append(rows, cells)
	}
	lines := make([]string, len(rows))
	for i, cells := range rows {
		for j, cell := range cells {
			cells[j] += strings.Repeat(" ", max(widths[j]-uniseg.StringWidth(cell), 0))
		}
		lines[i] = strings.TrimRight(strings.Join(cells, " | "), " ")
	}
	return strings.Join(lines, "\n")
}

// words is a node's text without styles.
func (d *document) words(n ast.Node) string {
	inner := &document{source: d.source}
	inner.inline(n, style{})
	return plain(inner.spans(0, inner.text.Len()))
}

func (d *document) inline(parent ast.Node, around style) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		in := around
		switch n := node.(type) {
		case *ast.Text:
			if in.code {
				d.add(strings.ReplaceAll(string(n.Value(d.source)), "\n", " "), in)
			} else if d.add(unescape(string(n.Value(d.source))), in); n.SoftLineBreak() || n.HardLineBreak() {
				d.add("\n", in)
			}
		case *ast.RawHTML:
			d.add(string(n.Segments.Value(d.source)), in)
		case *ast.AutoLink:
			d.add(string(n.Label(d.source)), in)
		case *ast.Link:
			d.link(n, string(n.Destination), in)
		case *ast.Image: // never embedded: showing it would fetch it
			d.link(n, string(n.Destination), in)
		case *ast.CodeSpan:
			in.code = true
		case *ast.Emphasis:
			in.bold, in.italic = in.bold || n.Level > 1, in.italic || n.Level == 1
		case *east.Strikethrough:
			in.strike = true
		}
		if kind := node.Kind(); kind != ast.KindLink && kind != ast.KindImage {
			d.inline(node, in)
		}
	}
}

// link shows any address that a service might refuse as text.
func (d *document) link(n ast.Node, destination string, in style) {
	destination = unescape(destination)
	label := strings.Join(strings.Fields(d.words(n)), " ")
	address, err := url.Parse(destination)
	odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("<>|\"`\\", r) }
	switch {
	case label == "" || label == destination || destination == "":
		d.add(cmp.Or(label, destination), in)
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || len(destination) > 500 || strings.ContainsFunc(destination, odd):
		d.add(label+" ("+destination+")", in)
	default:
		in.link = destination
		d.add(label, in)
	}
}

// unescape resolves backslash escapes and character references.
func unescape(s string) string {
	if !strings.ContainsAny(s, `\&`) {
		return s
	}
	var out strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && isPunctuation(rune(s[i+1])) {
			i++
		} else if name, _, closed := strings.Cut(text.Head(s[i:], 34), ";"); s[i] == '&' && closed && !strings.ContainsAny(name[1:], "& \\") {
			if meant := html.UnescapeString(name + ";"); !strings.HasSuffix(meant, ";") {
				out.WriteString(text.Visible(meant))
				i += len(name)
				continue
			}
		}
		out.WriteByte(s[i])
	}
	return out.String()
}

func isPunctuation(r rune) bool {
	return r < unicode.MaxASCII && (unicode.IsPunct(r) || unicode.IsSymbol(r))
}

// Literal is Markdown that shows s as it is.
func Literal(s string) string {
	var out strings.Builder
	for _, r := range s {
		if isPunctuation(r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// Fenced is Markdown that shows s as it is, in a fixed-width font.
func Fenced(s string) string {
	longest := 2
	for _, ticks := range strings.FieldsFunc(s, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(ticks))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + s + "\n" + fence
}
