package document

import (
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ledongthuc/pdf"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

const maxCode = 0xffff

// A font knows the text and the width of each of its codes.
type font struct {
	codeBytes int
	texts     map[int]string
	// encoding, if not nil, reads the codes that texts lacks.
	encoding pdf.TextEncoding
	// Widths are shares of the font's size.
	widths       map[int]float64
	defaultWidth float64
}

func (f *pdfFile) font(v pdf.Value) *font {
	key := v.String()
	if known := f.fonts[key]; known != nil {
		return known
	}
	t := &font{codeBytes: 1, texts: map[int]string{}, widths: map[int]float64{}}
	f.fonts[key] = t
	if v.Key("Subtype").Name() == "Type0" {
		t.codeBytes = 2
		f.readWidths(t, v.Key("DescendantFonts").Index(0))
		if name := v.Key("Encoding").Name(); strings.Contains(name, "UCS2") || strings.Contains(name, "UTF16") {
			t.encoding, t.widths = utf16Codes{}, nil // the widths go by glyph, not by code
		}
	} else {
		unit, first, widths := 0.001, int(v.Key("FirstChar").Int64()), v.Key("Widths")
		if scale := v.Key("FontMatrix"); !scale.IsNull() {
			unit = scale.Index(0).Float64()
		}
		for i := range min(widths.Len(), 256) {
			t.widths[first+i] = widths.Index(i).Float64() * unit
		}
		if widths.Len() == 0 { // the standard fonts come without; this is Courier's, and near the others' mean
			t.defaultWidth = 0.55
		}
		t.encoding = (&pdf.Font{V: v}).Encoder()
	}
	f.readTexts(t, f.unpack(v.Key("ToUnicode")))
	return t
}

// readWidths reads a composite font's list of "first [widths]" and "first last width".
func (f *pdfFile) readWidths(t *font, v pdf.Value) {
	if t.defaultWidth = 1; !v.Key("DW").IsNull() {
		t.defaultWidth = v.Key("DW").Float64() / 1000
	}
	list := v.Key("W")
	for i := 0; i+1 < list.Len(); i += 2 {
		f.checkTime()
		first, next := max(int(list.Index(i).Int64()), 0), list.Index(i+1)
		for j := range next.Len() {
			t.widths[(first+j)&maxCode] = next.Index(j).Float64() / 1000
		}
		if next.Kind() != pdf.Array {
			width := list.Index(i+2).Float64() / 1000
			for code := first; code <= min(int(next.Int64()), maxCode); code++ {
				t.widths[code] = width
			}
			i++
		}
	}
}

// readTexts reads a font's map to Unicode, which the library heeds only for some fonts.
func (f *pdfFile) readTexts(t *font, source []byte) {
	set := func(code int, to string, plus int) {
		runes := []rune(utf16Codes{}.Decode(to[:min(len(to), 64)]))
		if len(runes) > 0 && code <= maxCode {
			runes[len(runes)-1] += rune(plus)
			t.texts[code] = plainText(string(runes))
		}
	}
	for operator, o := range operations(source) {
		for ; operator == "endbfchar" && len(o) >= 2; o = o[2:] {
			set(codeOf(o[0].text), o[1].text, 0)
		}
		for operator == "endbfrange" && len(o) >= 3 {
			f.checkTime()
			first, last, to := codeOf(o[0].text), codeOf(o[1].text), o[2]
			o = o[3:]
			for code := first; to.kind == '(' && code <= min(last, maxCode); code++ {
				set(code, to.text, code-first)
			}
			for code, listed := first, to.kind == '['; listed && len(o) > 0; code++ {
				set(code, o[0].text, 0)
				listed, o = o[0].kind != ']', o[1:]
			}
		}
	}
}

func (t *font) glyph(raw string) (text string, width float64) {
	code := codeOf(raw)
	text, known := t.texts[code]
	if !known && t.encoding != nil {
		text = plainText(t.encoding.Decode(raw))
		t.texts[code] = text
	}
	if width, known = t.widths[code]; !known {
		width = t.defaultWidth
	}
	return text, width
}

func codeOf(raw string) (code int) {
	for i := range min(len(raw), 3) {
		code = code<<8 | int(raw[i])
	}
	return code
}

type utf16Codes struct{}

func (utf16Codes) Decode(raw string) string {
	var units []uint16
	for ; raw != ""; raw = raw[min(len(raw), 2):] {
		units = append(units, uint16(codeOf(raw[:min(len(raw), 2)])))
	}
	return string(utf16.Decode(units))
}

// plainText spells a glyph as people would type it.
func plainText(glyph string) string {
	var out strings.Builder
	for _, r := range glyph {
		switch {
		case r >= 0x80 && r <= 0x9f: // the library reads the unchanged codes of a changed encoding as Latin-1
			out.WriteRune(charmap.Windows1252.DecodeByte(byte(r)))
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case r == '\u00ad':
			out.WriteByte('-')
		case r >= 0x2f00 && r <= 0x2fdf || r >= 0xfb00 && r <= 0xfefc: // radicals standing for characters, and ligatures
			out.WriteString(norm.NFKC.String(string(r)))
		case r != unicode.ReplacementChar && !unicode.In(r, unicode.Cc, unicode.Co):
			out.WriteRune(r)
		}
	}
	return out.String()
}
