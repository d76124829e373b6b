package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/migrate"
)

// source saves files beside the home, and returns their folder.
func (h *home) source(name string, files map[string]string) string {
	for path, content := range files {
		h.write(filepath.Join("..", name, path), content)
	}
	return filepath.Join(h.dir, "..", name)
}

func exportZip(t *testing.T, files map[string]string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		file, _ := archive.Create(name)
		fmt.Fprint(file, content)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func filesBelow(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	if err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			files[strings.TrimPrefix(path, dir)] = string(data)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

// imports checks what holds for every import: a dry run foretells the counts
// and changes nothing, a second run adds nothing, and the source stays as it was.
func (h *home) imports(t *testing.T, kind, path string, flags ...string) string {
	t.Helper()
	args, before := slices.Concat([]string{"import", kind, path, "--json"}, flags), filesBelow(t, path)
	state := func() string {
		files := filesBelow(t, h.dir)
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(filepath.ToSlash(name), "/data/") })
		return fmt.Sprint(files, h.sql("SELECT count(*) FROM events UNION ALL SELECT count(*) FROM jobs UNION ALL SELECT count(*) FROM chat_state"))
	}
	h.ok("cron", "list")
	empty := state()
	dry := decode[migrate.Report](h, append(args, "--dry-run")...)
	if state() != empty {
		t.Errorf("the dry run changed the home to %s", state())
	}
	first, full := decode[migrate.Report](h, args...), state()
	again := decode[migrate.Report](h, args...)
	for kind, n := range first.Counts {
		if *dry.Counts[kind] != *n || *again.Counts[kind] != (migrate.Count{Known: n.Added + n.Known, Skipped: n.Skipped}) {
			t.Errorf("%s: dry run %v, first %v, second %v", kind, dry.Counts[kind], n, again.Counts[kind])
		}
	}
	if state() != full || !maps.Equal(before, filesBelow(t, path)) {
		t.Error("the second run changed the home, or the source was changed")
	}
	return first.String()
}

func (h *home) found(space, query string) string {
	return h.ok("memory", "search", "--space", space, query)
}

func gptNode(id, parent, role, content, more string) string {
	return fmt.Sprintf(`%q:{"parent":%q,"message":{"author":{"role":%q},"create_time":null,"content":%s%s}}`, id, parent, role, content, more)
}

func gptText(text string) string { return `{"content_type":"text","parts":["` + text + `"]}` }

func gptChat(id, current string, nodes ...string) string {
	return fmt.Sprintf(`{"conversation_id":%q,"title":"About %[1]s","create_time":1700000000.5,"current_node":%q,"mapping":{"root":{"message":null,"parent":null},%s}}`, id, current, strings.Join(nodes, ","))
}

func TestImportChatGPT(t *testing.T) {
	model := llmtest.Chat(t, always("ok"))
	h := newHome(t).use(model)
	h.write("system.md", "Be brief.\n")
	first := gptChat("teeth", "7",
		gptNode("0", "root", "user", `{"content_type":"user_editable_context"}`, `,"metadata":{"user_context_message_data":{"about_user_message":"I keep bees.","about_model_message":"Use metric units."}}`),
		gptNode("1", "0", "system", gptText(""), ""),
		gptNode("old", "1", "user", gptText("My dentist is Dr Wrong"), ""),
		gptNode("2", "1", "user", `{"content_type":"multimodal_text","parts":[{"content_type":"image_asset_pointer"},"My dentist is Dr Okonkwo, key sk-proj-abcdefghijklmnopqrstuvwx"]}`, ""),
		gptNode("3", "2", "assistant", gptText("Sees a dentist in Leeds"), `,"recipient":"bio"`),
		gptNode("4", "3", "tool", gptText("zebra"), ""),
		gptNode("5", "4", "assistant", `{"content_type":"thoughts","thoughts":[]}`, ""),
		gptNode("6", "5", "user", gptText("zebra"), `,"metadata":{"is_visually_hidden_from_conversation":true}`),
		gptNode("7", "6", "assistant", gptText(`Floss\ue200cite\ue202turn0\ue201 daily`), `,"recipient":"all"`))
	second := gptChat("circle", "a", gptNode("a", "b", "user", gptText("round"), ""), gptNode("b", "a", "assistant", gptText("and round"), "")) +
		`,{"title":7},` + gptChat("leafless", "gone", gptNode("a", "root", "user", gptText("The boat is Marigold"), ""), gptNode("b", "a", "assistant", gptText("Nice"), ""))
	files := map[string]string{"conversations-000.json": "[" + first + "]", "conversations-001.json": "\ufeff[\r\n" + second + "]", "file-1.png": "x"}
	export := h.write("../export.zip", exportZip(t, files))
	contains(t, h.imports(t, "chatgpt", export), "6 messages added, 0 already there, 7 skipped", "earlier versions of edited or regenerated messages (1)", "conversations-001.json entry 2")
	said := h.ok("conversations", "export", "chatgpt:teeth")
	contains(t, said, "Floss daily", `"outside":true`, "2023-11-14")
	lacks(t, said, "Wrong", "zebra", "sk-proj")
	contains(t, h.ok("conversations", "list"), "About teeth")
	contains(t, h.found("owner", "Leeds"), "ChatGPT memories")
	h.ok("-m", "Who is my dentist?")
	contains(t, fmt.Sprint(lastRequest(t, model)), "Okonkwo", "I keep bees.", "Be brief.\n\nUse metric units.")

	for _, same := range []string{h.source("unpacked", files), h.write("../outer.zip", exportZip(t, map[string]string{"Activity/Conversations__1.zip": exportZip(t, files)}))} {
		contains(t, h.ok("import", "chatgpt", same), "0 messages added, 6 already there")
	}
	cut := newHome(t).pipe("", "import", "chatgpt", h.write("../cut.json", "["+first+","+second[:40]))
	if contains(t, cut.stdout+cut.stderr, "2 messages added", "cut short after 1 entries"); cut.code == 0 {
		t.Error("half an export is reported as whole")
	}
	contains(t, h.fails(1, "import", "chatgpt", h.write("../half.zip", exportZip(t, files)[:200])), "not a whole ZIP")
	contains(t, h.pipe("", "import", "claude", export).stderr, "use `weft import chatgpt`")
}

func TestImportClaude(t *testing.T) {
	h := newHome(t)
	var long strings.Builder
	for i := range 200 {
		fmt.Fprintf(&long, "- Remembers the number %d of the quokkas\n", i)
	}
	files := map[string]string{
		"conversations.json": `[{"uuid":"c","name":"Lease","created_at":"2025-03-01T10:00:00.123456Z","chat_messages":[
			{"uuid":"1","sender":"human","text":"Read my lease","content":[],"attachments":[{"file_name":"lease.txt","extracted_content":"Rent is 900"}]},
			{"uuid":"2","sender":"assistant","text":"hmm Done","content":[{"type":"thinking","thinking":"hmm"},{"type":"text","text":"Done"}]}]},{"uuid":"d","name":"Blank","chat_messages":[]}]`,
		"projects/p.json": `{"uuid":"p","name":"Tax: 2025","prompt_template":"Cite the law","docs":[{"uuid":"x","filename":"../a?.md","content":"Deduct the bicycle"}]}`,
		"memories.json":   fmt.Sprintf(`[{"conversations_memory":%q,"project_memories":{"p":"The accountant is Imelda"}}]`, long.String()),
	}
	contains(t, h.imports(t, "claude", h.write("../export.zip", exportZip(t, files))), "2 messages added", "4 memory files added", "Blank: it has no messages")
	contains(t, h.ok("conversations", "export", "claude:c"), `"text":"Read my lease","quoted":"[attached: lease.txt]\nRent is 900"`, `"text":"Done"`)
	if whole := h.read("memory/owner/MEMORY.md") + h.read("memory/owner/notes/Claude memory.md"); whole != long.String() {
		t.Errorf("the profile and its note hold\n%s", whole)
	}
	contains(t, h.found("claude:tax-2025", "accountant bicycle"), "Imelda", "Deduct")
	contains(t, h.read("memory/claude%3atax-2025/notes/Tax- 2025/-a-.md"), "Deduct")
	contains(t, h.ok("memory", "review", "--space", "claude:tax-2025"), "Deduct")
	lacks(t, h.found("owner", "accountant bicycle"), "Imelda", "Deduct")
}
