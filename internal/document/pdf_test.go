package document

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func stream(keys, content string) string {
	return fmt.Sprintf("<<%s/Length %d>>\nstream\n%s\nendstream", keys, len(content), content)
}

// assemble numbers the objects from 2, after a catalogue that takes the first as its pages.
func assemble(trailer string, objects ...string) []byte {
	file, index := "%PDF-1.4\n", ""
	for i, object := range slices.Concat([]string{"<</Type/Catalog/Pages 2 0 R>>"}, objects) {
		index += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	n := len(objects) + 2
	return fmt.Appendf(nil, "%sxref\n0 %d\n0000000000 65535 f \n%strailer\n<</Root 1 0 R/Size %d%s>>\nstartxref\n%d\n%%%%EOF\n", file, n, index, n, trailer, len(file))
}

// onePage has a simple font /S, whose glyphs are half as wide as high, a composite font /C, and the forms /X and /Loop.
func onePage(content string) []byte {
	return assemble("",
		"<</Type/Pages/Count 1/Kids[3 0 R]/Resources<</Font<</S 5 0 R/C 6 0 R>>/XObject<</X 8 0 R/Loop 9 0 R>>>>>>",
		"<</Type/Page/Parent 2 0 R/Contents[4 0 R]>>",
		content,
		"<</Subtype/Type1/FirstChar 0/Widths["+strings.Repeat("500 ", 256)+"]/Encoding<</Differences[1/fi/acute]>>>>",
		"<</Subtype/Type0/Encoding/Identity-H/DescendantFonts[<</W[1[1000 1000]3 5 500]>>]/ToUnicode 7 0 R>>",
		stream("", "1 beginbfchar <0006> <D83CDF89> endbfchar 2 beginbfrange <0001> <0002> [<5317> <4EAC>] <0003> <0005> <0430> endbfrange"),
		stream("/Subtype/Form/Matrix[1 0 0 1 0 -12]", "BT /S 10 Tf (stamp) Tj ET"),
		stream("/Subtype/Form", "/Loop Do"),
	)
}

func TestPDFSpacingFollowsWhereGlyphsStand(t *testing.T) {
	for content, want := range map[string]string{
		`[(ker) 40 (n) -30 (ed) -300 (apart)] TJ`:                            "kerned apart",
		`(to) Tj 10 0 Td (day) Tj 18 0 Td (is) Tj`:                           "today is",
		`0 1 -1 0 0 0 Tm (on) Tj 10 0 Td (e) Tj 8 0 Td (side) Tj`:            "one side",
		`12 TL (a line) Tj (an impor-) ' (tant one) ' 0 -30 Td (next) Tj`:    "a line\nan important one\n\nnext",
		`(\001ne \(a\(b\)\) \223so\224 ) Tj [(caf\002) 500 (e)] TJ`:          "fine (a(b)) “so” café",
		`/#43 10 Tf <0001> Tj 0 -12 Td <0002 0003 0005> Tj 20 0 Td <0006>Tj`: "北京ав🎉",
		"(a) Tj ET BI /W 1 ID \xff( EI \x01\x02 EI q Q /X Do % (note) Tj":    "a\nstamp",
	} {
		pages, err := PDF(onePage(stream("", "BT /S 10 Tf "+content)))
		if err != nil || !slices.Equal(pages, []string{want}) {
			t.Errorf("%q gives %q, %v; want %q", content, pages, err, want)
		}
	}
}

var hello = stream("", "BT /S 10 Tf (hello) Tj ET")

func TestPDFMayBeNewerOrWrapped(t *testing.T) {
	file := bytes.Replace(onePage(hello), []byte("1.4"), []byte("2.0"), 1)
	if pages, err := PDF(slices.Concat([]byte("\ufeff\r\n"), file, make([]byte, 500))); err != nil || pages[0] != "hello" {
		t.Fatal(pages, err)
	}
}

func TestUnreadablePDFSaysWhy(t *testing.T) {
	var bomb bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&bomb, zlib.BestSpeed)
	if _, err := packer.Write(make([]byte, maxStream+1)); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	indexStream := func(keys, entries string) []byte {
		return []byte("%PDF-1.5\n1 0 obj\n" + stream("/Type/XRef/Root 1 0 R/W[1 1 1]"+keys, entries) + "\nendobj\nstartxref\n9\n%%EOF")
	}
	secret := strings.Repeat("x", 32)
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"empty":               {nil, "not readable as PDF"},
		"cut short":           {onePage(hello)[:900], "not readable as PDF"},
		"scan":                {onePage(stream("", "/Image Do")), "may be a scan"},
		"password":            {assemble("/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O("+secret+")/U("+secret+")>>", "<<>>"), "encrypted"},
		"bomb":                {onePage(stream("/Filter/FlateDecode", bomb.String())), "unpacks to more"},
		"circle of pages":     {assemble("", "<</Kids[2 0 R]>>"), "circle"},
		"circle of forms":     {onePage(stream("", "/Loop Do")), "circle"},
		"stream in itself":    {indexStream("/Size 2", "\x00\x00\x00\x02\x01\x00"), "circle"},
		"huge index stream":   {indexStream("/Size 99999999999", "\x00\x00\x00"), "unpacks to more"},
		"huge object numbers": {bytes.Replace(onePage(hello), []byte("xref\n0 "), []byte("xref\n99999999999 "), 1), "unpacks to more"},
	} {
		if _, err := PDF(c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v; want %q", name, err, c.want)
		}
	}
}

func TestDamagedPDFGivesTextOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file := onePage(hello)
		for range 3 {
			file[rapid.IntRange(0, len(file)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		}
		if pages, err := PDF(file); (err == nil) == (len(pages) == 0) {
			t.Fatal(pages, err)
		}
	})
}

func FuzzPageContentNeverBreaksTheReader(f *testing.F) {
	f.Add(`BT /S 1 Tf [(a\051\` + "\r\n" + `) 5 <4>] TJ 1 2 (b) " /C 2 Tf <0001> ' q /X Do Q BI ID x EI <</A#20 1>> BDC`)
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := PDF(onePage(stream("", content))); err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatal(err)
		}
	})
}
