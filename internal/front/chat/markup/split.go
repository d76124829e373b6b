package markup

import (
	"sort"
	"strings"
	"unicode/utf16"

	"github.com/rivo/uniseg"

	"example.com/weft/internal/text"
)

// A Chunk is one message.
type Chunk struct {
	// Text is in the service's markup. Plain is the same without styles, should that be refused.
	Text, Plain string
}

// Split gives the messages that together show all of the Markdown. None is blank.
func (d Dialect) Split(markdown string) (chunks []Chunk) {
	doc := parse(markdown)
	for at := 0; at < doc.text.Len(); {
		end := d.cut(doc, at)
		if spans := doc.spans(at, end); len(spans) > 0 {
			chunks = append(chunks, d.chunk(spans))
		}
		at = end
	}
	if len(chunks) == 0 && doc.text.Len() == 0 && strings.TrimSpace(markdown) != "" { // all markup, such as "#"
		return d.Split(Fenced(markdown))
	}
	return chunks
}

func (d Dialect) chunk(spans []span) Chunk {
	return Chunk{d.render(spans), d.render([]span{{text: plain(spans)}})}
}

// cut returns the end of the chunk that starts at at: the last paragraph,
// line, word or character that fits, whichever first fills half a message.
func (d Dialect) cut(doc *document, at int) int {
	rest := doc.text.String()[at:]
	fits := func(n int) bool {
		chunk := d.chunk(doc.spans(at, at+n))
		return max(units(chunk.Text), units(chunk.Plain)) <= d.limit
	}
	most := text.Head(rest, 3*d.limit) // a UTF-16 unit takes three bytes at most
	if len(most) == len(rest) && fits(len(rest)) {
		return at + len(rest)
	}
	for {
		most = text.Head(most, sort.Search(len(most), func(n int) bool { return !fits(len(text.Head(most, n+1))) }))
		n := boundary(rest, len(most))
		if fits(n) { // markup makes a few shorter pieces longer
			return at + n
		}
		most = text.Head(most, n-1)
	}
}

func boundary(s string, most int) int {
	for _, gap := range []string{"\n\n", "\n", " "} {
		if i := strings.LastIndex(s[:most], gap); i > most/2 {
			return i + len(gap)
		}
	}
	whole := 0
	for clusters := uniseg.NewGraphemes(text.Head(s, most+8)); clusters.Next(); {
		if _, end := clusters.Positions(); end <= most {
			whole = end
		}
	}
	if whole == 0 { // one character with thousands of accents
		return most
	}
	return whole
}

// units is a text's length in UTF-16, which no service's count exceeds.
func units(s string) (n int) {
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// spans returns a stretch of the document, without empty lines around it.
func (d *document) spans(from, to int) (spans []span) {
	whole := d.text.String()
	stretch := whole[from:to]
	if strings.TrimSpace(stretch) == "" {
		return nil
	}
	from, to = to-len(strings.TrimLeft(stretch, "\n")), from+len(strings.TrimRight(stretch, " \n"))
	for i := sort.Search(len(d.runs), func(i int) bool { return d.runs[i].end > from }); from < to; i++ {
		end := min(d.runs[i].end, to)
		spans, from = append(spans, span{d.runs[i].style, whole[from:end]}), end
	}
	return spans
}

func plain(spans []span) string {
	var out strings.Builder
	for _, s := range spans {
		if out.WriteString(s.text); s.link != "" {
			out.WriteString(" (" + s.link + ")")
		}
	}
	return out.String()
}
