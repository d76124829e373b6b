package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
)

// BenchmarkLargeHome times each command and route once, in a home of that many
// conversations of ten messages, with a tenth as many notes and documents.
func BenchmarkLargeHome(b *testing.B) {
	for _, conversations := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(conversations), func(b *testing.B) {
			for b.Loop() {
				timeLargeHome(b, conversations)
			}
		})
	}
}

func timeLargeHome(b *testing.B, conversations int) {
	h, zipf := benchHome(b, llmtest.Instant(b, "Noted.")), newZipf()
	var history strings.Builder
	for i := range conversations * 10 {
		fmt.Fprintf(&history, `{"id":"m%d","conversation":"c%d","time":%q,"role":%q,"text":%q}`+"\n",
			i, i/10, time.Unix(1.7e9+int64(i)*600, 0).Format(time.RFC3339), []string{"user", "assistant"}[i%2], words(zipf, 23))
	}
	h.write("../history.jsonl", history.String())
	for i := range conversations / 10 {
		h.write(fmt.Sprintf("../documents/d%d.txt", i), words(zipf, 1000))
		h.write(fmt.Sprintf("memory/owner/notes/n%d.md", i), fmt.Sprintf("- %s [[n%d]]\n", words(zipf, 23), i/2))
	}
	timed := func(name string, do func()) {
		began := time.Now()
		do()
		b.ReportMetric(time.Since(began).Seconds()*1000, strings.ReplaceAll(name, " ", "_")+"-ms")
	}
	for _, command := range []string{
		"import chat history.jsonl", "memory ingest documents", "-m marzipan", "-c -m again", "memory search baba", "memory links n1", "memory add quince", "undo",
		"memory review", "conversations", "conversations export", "audit", "usage", "cron", "skills", "extensions", "doctor",
		"memory forget marzipan --yes", "memory reindex", "export -o home.tar.gz", "restore home.tar.gz --yes", "memory search keke",
	} {
		timed(command, func() { h.ok(strings.Fields(command)...) })
	}
	timed("stdio", func() { contains(b, h.pipe(`{"type":"message","id":"1","content":"hi"}`, "stdio").stdout, "Noted.") })
	var s *server
	timed("serve", func() { s = h.serve() })
	defer s.kill()
	timed(chatPath, func() { s.post(chatPath, chatBody("", words(zipf, 8)), 200) })
	timed("/v1/memory/search", func() { s.post("/v1/memory/search", `{"query":"baba"}`, 200) })
	for _, route := range []string{
		"/", "/health", "/metrics", "/openapi.json", "/agents", "/tools", "/providers", "/sessions", "/v1/models", "/v1/status", "/v1/settings", "/v1/usage", "/v1/audit",
		"/v1/sessions", "/v1/jobs", "/v1/runs", "/v1/skills", "/v1/extensions", "/v1/memory/graph", "/v1/memory/review", "/v1/memory/note?path=n1",
	} {
		timed(route, func() { s.get(route) })
	}
}
