package document

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ledongthuc/pdf"
	"golang.org/x/text/unicode/norm"
)

// A matrix is the six numbers of a PDF transformation.
type matrix [6]float64

var identity = shift(0, 0)

func shift(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y} }

func (m matrix) then(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3],
		m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

// state is the part of the graphics state that places text.
type state struct {
	toPage                                     matrix
	font                                       *font
	size, stretch, leading, letterGap, wordGap float64
}

// A page gathers text. A PDF need not hold spaces or line ends, so they are
// worked out from where each glyph stands.
type page struct {
	file *pdfFile
	text []byte
	// x and y are where the last glyph ended, and height is its size.
	x, y, height float64
}

// draw runs the content of a page, or of a form on it.
func (p *page) draw(content []byte, resources pdf.Value, s state, depth int) {
	var saved []state
	line, pen := identity, identity
	move := func(x, y float64) { line = shift(x, y).then(line); pen = line }
	fonts, fontList := map[string]*font{}, resources.Key("Font")
	steps := 0
	for operator, operands := range operations(content) {
		if steps++; steps%1024 == 0 {
			p.file.checkTime()
		}
		var n matrix
		var name string
		for i, o := range operands[:min(len(operands), len(n))] {
			n[i], name = o.number, operands[0].text
		}
		switch operator {
		case "q":
			if saved = append(saved, s); len(saved) > maxOperands {
				panic(errTooBig)
			}
		case "Q":
			if last := len(saved) - 1; last >= 0 {
				s, saved = saved[last], saved[:last]
			}
		case "cm":
			s.toPage = n.then(s.toPage)
		case "BT":
			line, pen = identity, identity
		case "Tm":
			line, pen = n, n
		case "TD":
			s.leading = -n[1]
			fallthrough
		case "Td":
			move(n[0], n[1])
		case "T*":
			move(0, -s.leading)
		case "TL":
			s.leading = n[0]
		case "Tc":
			s.letterGap = n[0]
		case "Tw":
			s.wordGap = n[0]
		case "Tz":
			s.stretch = n[0] / 100
		case "Tf":
			if fonts[name] == nil {
				fonts[name] = p.file.font(fontList.Key(name))
			}
			s.font, s.size = fonts[name], n[1]
		case `"`:
			s.wordGap, s.letterGap, operands = n[0], n[1], operands[min(len(operands), 2):]
			fallthrough
		case "'":
			move(0, -s.leading)
			fallthrough
		case "Tj", "TJ":
			pen = p.show(operands, s, pen)
		case "Do":
			p.drawForm(resources, name, s, depth+1)
		}
	}
}

func (p *page) drawForm(resources pdf.Value, name string, s state, depth int) {
	form := resources.Key("XObject").Key(name)
	if form.Key("Subtype").Name() != "Form" {
		return
	}
	if depth > maxDepth {
		panic(errCircular)
	}
	if own := form.Key("Resources"); !own.IsNull() {
		resources = own
	}
	if list := form.Key("Matrix"); list.Len() == len(matrix{}) {
		var m matrix
		for i := range m {
			m[i] = list.Index(i).Float64()
		}
		s.toPage = m.then(s.toPage)
	}
	p.draw(p.file.unpack(form), resources, s, depth)
}

// show draws strings and the adjustments between them, and returns where the pen ends.
func (p *page) show(operands []operand, s state, pen matrix) matrix {
	if s.font == nil {
		return pen
	}
	for _, o := range operands {
		pen = shift(-o.number/1000*s.size*s.stretch, 0).then(pen)
		for rest := o.text; len(rest) >= s.font.codeBytes; rest = rest[s.font.codeBytes:] {
			code := rest[:s.font.codeBytes]
			text, width := s.font.glyph(code)
			p.put(text, matrix{s.size * s.stretch, 0, 0, s.size, 0, 0}.then(pen).then(s.toPage), width)
			advance := width*s.size + s.letterGap
			if code == " " {
				advance += s.wordGap
			}
			pen = shift(advance*s.stretch, 0).then(pen)
		}
	}
	return pen
}

// put adds a glyph whose square is placed by at, after the white space that its distance implies.
func (p *page) put(text string, at matrix, width float64) {
	if p.file.written += len(text) + 1; p.file.written > 2*maxText {
		panic(errTooBig)
	}
	em, height := math.Hypot(at[0], at[1]), math.Hypot(at[2], at[3])
	dx, dy := at[4]-p.x, at[5]-p.y
	along, across := (dx*at[0]+dy*at[1])/em/em, math.Abs(dy*at[0]-dx*at[1])/em/max(height, p.height)
	p.x, p.y, p.height = at[4]+width*at[0], at[5]+width*at[1], height
	switch {
	case across > 0.7:
		p.endLine(text, across > 1.8)
	case along > 0.15 || along < -2:
		p.space()
	case along < -0.2: // TeX draws an accent, then steps back for its letter
		last, size := utf8.DecodeLastRune(p.text)
		if mark, ok := combining(last); ok {
			p.text, text = p.text[:len(p.text)-size], norm.NFC.String(strings.ReplaceAll(text, "ı", "i")+string(mark))
		}
	}
	if text == " " {
		p.space()
	} else {
		p.text = append(p.text, text...)
	}
}

func combining(accent rune) (mark rune, ok bool) {
	at := slices.Index([]rune("`´ˆ˜¯˘˙¨˚˝ˇ¸"), accent)
	return []rune("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327")[max(at, 0)], at >= 0
}

func (p *page) space() {
	if last, _ := utf8.DecodeLastRune(p.text); !unicode.IsSpace(last) {
		p.text = append(p.text, ' ')
	}
}

// endLine starts a new line or paragraph, unless the break falls inside a word.
func (p *page) endLine(next string, paragraph bool) {
	p.text = bytes.TrimRight(p.text, " \n")
	whole, hyphenated := bytes.CutSuffix(p.text, []byte("-"))
	last, _ := utf8.DecodeLastRune(whole)
	first, _ := utf8.DecodeRuneInString(next)
	unspaced := func(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) }
	switch {
	case paragraph:
		p.text = append(p.text, "\n\n"...)
	case hyphenated && unicode.IsLower(last) && unicode.IsLower(first):
		p.text = whole
	case !unspaced(last) || !unspaced(first):
		p.text = append(p.text, '\n')
	}
}
