package document

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	readability "codeberg.org/readeck/go-readability/v2"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"
)

const maxHTML = 32 << 20

// HTML returns all that a page says, without its menus, as Markdown.
// contentType is the header that came with it, or empty.
func HTML(data []byte, contentType string) (markdown string, err error) {
	defer survive(&err, "HTML")
	page, err := parseHTML(data, contentType)
	if err != nil {
		return "", err
	}
	return toMarkdown(page, "")
}

// Article is HTML for the main content alone, where a page has such. Links
// are made absolute from address, which may be nil.
func Article(data []byte, contentType string, address *url.URL) (markdown string, err error) {
	defer survive(&err, "HTML")
	page, err := parseHTML(data, contentType)
	if err != nil {
		return "", err
	}
	article, err := readability.FromDocument(page, address)
	if err != nil || article.Node == nil {
		return toMarkdown(page, "")
	}
	return toMarkdown(article.Node, article.Title())
}

func parseHTML(data []byte, contentType string) (*html.Node, error) {
	if len(data) > maxHTML {
		return nil, refusal("it is over 32 MiB of HTML; split it into smaller files")
	}
	// The standard looks at the first 1,024 bytes only, and then assumes Windows-1252.
	if contentType = strings.ToLower(contentType); !strings.Contains(contentType, "charset") && utf8.Valid(data) {
		contentType = "text/html; charset=utf-8"
	}
	encoding, _, _ := charset.DetermineEncoding(data, contentType)
	data, err := encoding.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	return html.Parse(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
}

func toMarkdown(page *html.Node, title string) (string, error) {
	for node := range page.Descendants() {
		node.Attr = slices.DeleteFunc(node.Attr, bulky)
		switch node.DataAtom {
		case atom.Td, atom.Th: // cells stay apart in a table that Markdown cannot draw
			node.AppendChild(&html.Node{Type: html.TextNode, Data: " "})
		case atom.Title:
			if title == "" && node.Namespace == "" && node.FirstChild != nil {
				title = node.FirstChild.Data
			}
		}
	}
	c := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithHeaderPromotion(true)),
	))
	for _, tag := range []string{"nav", "svg", "template"} {
		c.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	converted, err := c.ConvertNode(page)
	// The result is read as text and never shown as a page.
	markdown := strings.NewReplacer("&lt;", "<", "&gt;", ">").Replace(string(converted))
	if title = strings.Join(strings.Fields(title), " "); markdown != "" && !strings.Contains(markdown, title) {
		markdown = "# " + title + "\n\n" + markdown
	}
	return markdown, err
}

// bulky picks the attributes that would swell the Markdown: embedded files, and spans no real table has.
func bulky(a html.Attribute) bool {
	if a.Key == "colspan" || a.Key == "rowspan" {
		span, err := strconv.Atoi(a.Val)
		return err != nil || span > 20
	}
	return strings.HasPrefix(a.Val, "data:")
}
