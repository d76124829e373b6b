package render

import (
	"fmt"
	"strings"
	"sync"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	gtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"example.com/weft/internal/text"
)

const (
	// maxMarkdown is the longest text that is formatted; a longer one is shown as written.
	maxMarkdown = 128 << 10
	// minWidth is where nested lists and quotes stop indenting.
	minWidth = 16
)

var markdownParser = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough)).Parser()
})

// Markdown formats text for a terminal of the given width. Code is not
// wrapped, so that it can be copied, and a link always shows where it leads.
func Markdown(source string, width int) string {
	source = text.Visible(source)
	if len(source) > maxMarkdown {
		return source
	}
	d := document(source)
	return d.children(markdownParser().Parse(gtext.NewReader(d)), max(width, minWidth), "\n\n")
}

// A document is the source that the nodes of a tree point into.
type document []byte

func (d document) children(parent ast.Node, width int, gap string) string {
	var blocks []string
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if block := d.block(n, width); block != "" {
			blocks = append(blocks, block)
		}
	}
	return strings.Join(blocks, gap)
}

func (d document) block(node ast.Node, width int) string {
	switch n := node.(type) {
	case *ast.Heading:
		style := Bold
		if n.Level <= 2 {
			style = Accent.Bold(true)
		}
		return lipgloss.Wrap(d.inline(n, style), width, "")
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		return Paint(Accent.TabWidth(lipgloss.NoTabConversion), strings.TrimSuffix(string(n.Lines().Value(d)), "\n"))
	case *ast.HTMLBlock:
		source := string(n.Lines().Value(d))
		if n.HasClosure() {
			source += string(n.ClosureLine.Value(d))
		}
		return strings.TrimSuffix(source, "\n")
	case *ast.ThematicBreak:
		return Faint.Render(strings.Repeat("─", min(width, 40)))
	case *ast.Blockquote:
		bar := Faint.Render("│ ")
		return d.nested(n, bar, bar, width, "\n\n")
	case *ast.List:
		return d.list(n, width)
	case *east.Table:
		return d.table(n, width)
	}
	return lipgloss.Wrap(d.inline(node, lipgloss.NewStyle()), width, "")
}

func (d document) nested(n ast.Node, first, rest string, width int, gap string) string {
	inner := width - lipgloss.Width(first)
	if inner < minWidth/2 {
		return d.children(n, width, gap)
	}
	return Hang(first, rest, d.children(n, inner, gap))
}

func (d document) list(list *ast.List, width int) string {
	gap := "\n\n"
	if list.IsTight {
		gap = "\n"
	}
	var items []string
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := "• "
		if list.IsOrdered() {
			marker = fmt.Sprintf("%d. ", list.Start+len(items))
		}
		items = append(items, d.nested(item, marker, strings.Repeat(" ", lipgloss.Width(marker)), width, gap))
	}
	return strings.Join(items, gap)
}

// table draws a grid where one fits, and otherwise each row as a list of
// heading and value, since a squeezed grid would cut its cells.
func (d document) table(n *east.Table, width int) string {
	var rows [][]string
	for row, style := n.FirstChild(), Bold; row != nil; row, style = row.NextSibling(), lipgloss.NewStyle() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			cells = append(cells, d.inline(cell, style))
		}
		rows = append(rows, cells)
	}
	grid := table.New().Border(lipgloss.RoundedBorder()).BorderStyle(Faint).Headers(rows[0]...).Rows(rows[1:]...).
		StyleFunc(func(_, column int) lipgloss.Style {
			style := lipgloss.NewStyle().Padding(0, 1)
			if column < len(n.Alignments) && n.Alignments[column] == east.AlignRight {
				return style.Align(lipgloss.Right)
			}
			return style
		}).String()
	if lipgloss.Width(grid) <= width || len(rows) == 1 {
		return grid
	}
	var records []string
	for _, row := range rows[1:] {
		for i := range min(len(row), len(rows[0])) {
			row[i] = lipgloss.Wrap(rows[0][i]+": "+row[i], width, "")
		}
		records = append(records, strings.Join(row, "\n"))
	}
	return strings.Join(records, "\n\n")
}

func (d document) inline(parent ast.Node, style lipgloss.Style) string {
	var b strings.Builder
	d.spans(&b, parent, style)
	return b.String()
}

func (d document) spans(b *strings.Builder, parent ast.Node, style lipgloss.Style) {
	target := func(address []byte) { b.WriteString(Paint(Faint, " ("+string(address)+")")) }
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			value := n.Value(d)
			if !n.IsRaw() {
				value = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
			}
			// Paint escapes once more, for an entity may stand for a control character.
			b.WriteString(Paint(style, string(value)))
			if n.SoftLineBreak() || n.HardLineBreak() {
				b.WriteByte('\n')
			}
		case *ast.CodeSpan:
			d.spans(b, n, style.Foreground(lipgloss.Cyan))
		case *ast.Emphasis:
			if n.Level == 1 {
				d.spans(b, n, style.Italic(true))
			} else {
				d.spans(b, n, style.Bold(true))
			}
		case *east.Strikethrough:
			d.spans(b, n, style.Strikethrough(true))
		case *ast.Link:
			d.spans(b, n, style)
			target(n.Destination)
		case *ast.Image:
			d.spans(b, n, style)
			target(n.Destination)
		case *ast.AutoLink:
			b.WriteString(Paint(style, string(n.Label(d))))
		case *ast.RawHTML:
			b.WriteString(Paint(style, string(n.Segments.Value(d))))
		}
	}
}
