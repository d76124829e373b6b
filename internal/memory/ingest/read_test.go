package ingest_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/weft/internal/memory/ingest"
)

func saved(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// docx makes a Word file whose body claims to be extra bytes longer than it is.
func docx(t *testing.T, body string, extra uint64) string {
	body = `<?xml version="1.0" encoding="UTF-8"?><w:document xmlns:w="w"><w:body>` + body + `</w:body></w:document>`
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	part, err := archive.CreateRaw(&zip.FileHeader{Name: "word/document.xml", CompressedSize64: uint64(len(body)), UncompressedSize64: uint64(len(body)) + extra})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := part.Write([]byte(body)); err != nil || archive.Close() != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestEachPartIsNumbered(t *testing.T) {
	lines := []string{"line 1: # é\nb", "line 5: c"}
	for _, c := range []struct {
		name, content string
		want          []string
	}{
		{"a.md", "# é\nb\n\n \nc\n", lines},
		{"windows.TXT", "\ufeff# é\r\nb\r\n\r\n \r\nc", lines},
		{"wide.txt", "\xff\xfe#\x00 \x00\xe9\x00\n\x00b\x00\n\x00\n\x00\n\x00c\x00", lines},
		{"empty.md", "", nil},
		{"a.html", "\ufeff<nav>menu</nav><script>x()</script><p>a &lt; b_c<p>é", []string{"paragraph 1: a < b_c", "paragraph 2: é"}},
		{"late.html", strings.Repeat(" ", 2000) + "<p>é", []string{"paragraph 1: é"}},
		{"cyrillic.htm", "<meta charset=windows-1251><p>\xec\xe8\xf0", []string{"paragraph 1: мир"}},
		{"a.docx", docx(t, `<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>Re</w:t></w:r><w:r><w:t>nt</w:t><w:tab/><w:t>5</w:t></w:r></w:p><w:p/>`+
			`<w:p><w:moveFrom><w:r><w:t>old</w:t></w:r></w:moveFrom><w:ins><w:r><w:t>new</w:t></w:r></w:ins><w:r><w:instrText>PAGE</w:instrText></w:r></w:p>`, 0),
			[]string{"paragraph 1: Rent\t5", "paragraph 3: new"}},
	} {
		doc, err := ingest.Read(saved(t, c.name, c.content))
		var got []string
		for _, part := range doc.Parts {
			if got = append(got, fmt.Sprintf("%s %d: %s", doc.Unit, part.Number, part.Text)); !strings.Contains(doc.Text, part.Text) {
				t.Errorf("%s: %q is not in the whole", c.name, part.Text)
			}
		}
		if err != nil || !ingest.Supported(c.name) || !slices.Equal(got, c.want) {
			t.Errorf("%s gives %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestUnreadableFileIsNamedWithTheCause(t *testing.T) {
	huge := saved(t, "huge.txt", "")
	if err := os.Truncate(huge, 65<<20); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		huge:                                       "over 64 MiB",
		saved(t, "a.xlsx", ""):                     "save it as one of those",
		saved(t, "a.txt", "\x89PNG\x00"):           "not text",
		saved(t, "a.txt", "caf\xe9"):               "another encoding",
		saved(t, "a.pdf", "<html>"):                "not readable as PDF",
		saved(t, "a.docx", "hello"):                "not readable as DOCX",
		saved(t, "a.docx", "\xd0\xcf\x11\xe0"):     "password",
		saved(t, "a.docx", docx(t, "<w:p>", 0)):    "not readable as DOCX",
		saved(t, "a.docx", docx(t, "<w:p/>", 1e9)): "unpacks to more",
	} {
		if _, err := ingest.Read(path); err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%v; want %q", err, want)
		}
	}
}
