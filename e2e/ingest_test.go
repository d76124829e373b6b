package e2e

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
)

func pdfOf(pages ...string) string {
	objects, kids := []string{"<</Type/Catalog/Pages 2 0 R>>", ""}, ""
	for _, page := range pages {
		content := "BT /F 10 Tf 12 TL (" + strings.ReplaceAll(page, "\n", ") Tj T* (") + ") Tj ET"
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects, fmt.Sprintf("<</Type/Page/Parent 2 0 R/Contents %d 0 R>>", len(objects)+2),
			fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]/Resources<</Font<</F<</Subtype/Type1/BaseFont/Helvetica>>>>>>>>", len(pages), kids)
	file, offsets := "%PDF-1.4\n", ""
	for i, object := range objects {
		offsets += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n0 %d\n0000000000 65535 f \n%strailer\n<</Root 1 0 R/Size %[2]d>>\nstartxref\n%[4]d\n%%%%EOF\n", file, len(objects)+1, offsets, len(file))
}

func docxOf(t *testing.T, paragraphs ...string) string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	part, err := archive.Create("word/document.xml")
	if err == nil {
		_, err = fmt.Fprintf(part, `<w:document xmlns:w="w"><w:body><w:p><w:r><w:t>%s</w:t></w:r></w:p></w:body></w:document>`,
			strings.Join(paragraphs, "</w:t></w:r></w:p><w:p><w:r><w:t>"))
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// vault writes documents of every kind beside the home, and returns their folder.
func (h *home) vault(t *testing.T) string {
	for name, content := range map[string]string{
		"Kitchen.md":        "\ufeff# Kitchen\r\n\r\n- Ask [[Marek|the tiler]] about [[Grout]]\r\n- The worktop is basalt\r\n",
		"people/Marek.md":   "Free on Fridays. See [[lease.pdf]].\n",
		"shopping.TXT":      "milk\n\nsaffron\n",
		"page.html":         "<h1>Boiler</h1><p>Bleed it yearly.<p>The valve is<br>behind the panel.",
		"lease.pdf":         pdfOf("The rent is due monthly", "", "The deposit is\nheld by Okonkwo"),
		"letter.docx":       docxOf(t, "Dear Ana,", "the piano arrives in June."),
		"broken.pdf":        "not one",
		"photo.png":         "png",
		".obsidian/app.txt": "hiddenword",
	} {
		h.write("../vault/"+name, content)
	}
	return filepath.Join(filepath.Dir(h.dir), "vault")
}

func TestIngestedDocumentsAreCitedAndRead(t *testing.T) {
	h := newHome(t)
	vault := h.vault(t)
	r := h.pipe("", "memory", "ingest", "vault")
	contains(t, r.stdout, vault+": 6 read, 0 unchanged, 0 dropped, 1 skipped; 1 left out")
	if contains(t, r.stderr, "skipped "+vault+"/broken.pdf: "); r.code != 0 {
		t.Errorf("exit %d", r.code)
	}
	cited := map[string]string{
		"basalt": "Kitchen.md:4", "saffron": "shopping.TXT:3", "valve": "page.html#paragraph=3",
		"deposit": "lease.pdf#page=3", "piano": "letter.docx#paragraph=2",
	}
	for word, source := range cited {
		source = vault + "/" + source
		before := h.ok("memory", "search", word)
		if !strings.HasPrefix(before, "["+source+" outside] ") {
			t.Errorf("%s gives %q, want %s first", word, before, source)
		}
		contains(t, h.ok("memory", "get", "--json", source), word, `"outside":true`)
		if err := os.RemoveAll(filepath.Join(h.dir, "data", "index")); err != nil {
			t.Fatal(err)
		}
		rebuilt := h.ok("memory", "search", word)
		if h.ok("memory", "reindex"); rebuilt != before || h.ok("memory", "search", word) != before {
			t.Errorf("a new index gives %q, not %q", rebuilt, before)
		}
	}
	lacks(t, h.ok("memory", "get", vault+"/lease.pdf#page=3"), "rent")
	contains(t, h.fails(1, "memory", "get", vault+"/lease.pdf#page=4"), "ends at page 3")
	contains(t, h.ok("memory", "get", "[[marek]]"), "Fridays")
	contains(t, h.ok("memory", "links", "Marek"), "Links to: "+vault+"/lease.pdf", "Linked from: "+vault+"/Kitchen.md")
	contains(t, h.ok("memory", "links", "--json", "Kitchen"), `"stubs":["Grout"]`, `"outside":true`)
	contains(t, h.ok("memory", "why", "piano"), "from a document")
	if hits := h.ok("memory", "search", "hiddenword") + h.ok("memory", "search", "--space", "guest", "basalt"); hits != "" {
		t.Errorf("found %q", hits)
	}
}

func TestIngestingFollowsChanges(t *testing.T) {
	h := newHome(t)
	vault := h.vault(t)
	h.ok("memory", "ingest", vault)
	h.write("../vault/shopping.TXT", "cardamom\n")
	if err := os.Remove(filepath.Join(vault, "letter.docx")); err != nil {
		t.Fatal(err)
	}
	contains(t, h.ok("memory", "ingest", vault+"/"), "1 read, 4 unchanged, 1 dropped, 1 skipped")
	h.write("../vault/new.md", "The gate code is 4471\n")
	h.ok("memory", "ingest", vault+"/people")
	for word, want := range map[string]bool{"cardamom": true, "4471": true, "saffron": false, "piano": false} {
		if found := len(h.search(word)) > 0; found != want {
			t.Errorf("%s found: %v", word, found)
		}
	}
	contains(t, h.ok("memory", "ingest", "--list"), "7  "+vault+"\n", "1  "+vault+"/people")
	contains(t, h.fails(1, "memory", "ingest", "--remove", vault+"/new.md"), "as part of "+vault)
	h.ok("memory", "ingest", "--remove", vault)
	if left := h.holding("cardamom"); len(left) > 0 || len(h.search("Fridays")) == 0 {
		t.Errorf("the vault should be gone, but for its folder that was ingested by itself; its text is in %q", left)
	}
	if err := os.RemoveAll(vault); err != nil {
		t.Fatal(err)
	}
	contains(t, h.ok("memory", "ingest", "--list"), "missing  "+vault+"/people")
	lacks(t, h.ok("memory", "search", "Fridays"), "Fridays")

	contains(t, h.fails(1, "memory", "ingest", "nowhere"), "nowhere", "no such file")
	contains(t, h.fails(1, "memory", "ingest", h.write("../a.xlsx", "")), "save it as one of those")
	contains(t, h.fails(1, "memory", "ingest", filepath.Join(h.dir, "memory", "owner")), "own notes")
	h.fails(2, "memory", "ingest", "")
}

func TestTheModelReadsOnlyWhatWasIngested(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, puppet(employer)))
	vault := h.vault(t)
	private := h.write("../private.md", "hiddenword")
	if err := os.Symlink(private, filepath.Join(vault, "link.md")); err != nil {
		t.Fatal(err)
	}
	h.ok("memory", "ingest", vault)
	get := func(path string) string { return h.ok("-m", fmt.Sprintf(`memory_get {"path":%q}`, path)) }
	contains(t, get(vault+"/lease.pdf#page=3"), "Okonkwo")
	h.write("../vault/plan [old].md", "zebra")
	contains(t, h.ok("memory", "search", "zebra"), "plan (old).md:1")
	contains(t, get(vault+"/plan (old).md:1"), "zebra")
	for _, path := range []string{private, vault + "/link.md", vault + "/../private.md", vault + "/.obsidian/app.txt"} {
		contains(t, get(path), "no such document")
	}
}

func TestForgetNamesDocumentsAndKeepsTheirWordsOutOfTheIndex(t *testing.T) {
	h := newHome(t)
	vault := h.vault(t)
	h.ok("memory", "ingest", vault)
	contains(t, h.ok("memory", "forget", "--yes", "held by okonkwo"), "from the index only: 1", "holds it too: "+vault+"/lease.pdf")
	left := h.holding("Okonkwo")
	h.ok("memory", "reindex")
	if left = slices.Concat(left, h.holding("Okonkwo")); len(left) > 0 || len(h.search("rent")) == 0 {
		t.Errorf("only that passage should be gone; it is in %q", left)
	}
	contains(t, h.read("../vault/lease.pdf"), "Okonkwo")
}
