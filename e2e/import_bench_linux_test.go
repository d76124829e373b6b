package e2e

import (
	"archive/zip"
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

var (
	exportMB         = flag.Int("export-mb", 1000, "megabytes of JSON in the export that BenchmarkImportChatGPT generates")
	exportEmbeddings = flag.String("export-embeddings", "none", "its memory.embeddings")
)

// generateExport writes conversations of twenty messages, with words of a Zipf
// distribution and as much metadata as ChatGPT adds. It returns the bytes of text.
func generateExport(b *testing.B, path string, size int) (messages, prose int) {
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	archive := zip.NewWriter(file)
	entry, _ := archive.Create("conversations.json")
	out, random := bufio.NewWriter(entry), rand.New(rand.NewPCG(1, 2))
	vocabulary := make([]string, 200_000)
	for i := range vocabulary {
		for range 3 + random.IntN(6) {
			vocabulary[i] += string(rune('a' + random.IntN(26)))
		}
	}
	zipf := rand.NewZipf(random, 1.1, 2, uint64(len(vocabulary)-1))
	written := 0
	put := func(format string, args ...any) { n, _ := fmt.Fprintf(out, format, args...); written += n }
	for c, comma := 0, "["; written < size; c, comma = c+1, "," {
		id := func(n int) string { return fmt.Sprintf("%08x-0000-4000-8000-%012x", c, n) }
		put(`%s{"conversation_id":%q,"title":"Chat %d","create_time":%d.5,"current_node":%q,"mapping":{%q:{"message":null,"parent":null}`, comma, id(999), c, 1_680_000_000+c*3000, id(20), id(0))
		for n := 1; n <= 20; n, messages = n+1, messages+1 {
			role, words := "user", 5+random.IntN(60)
			if n%2 == 0 {
				role, words = "assistant", 40+random.IntN(400)
			}
			var said strings.Builder
			for w := 1; w <= words; w++ {
				if said.WriteString(" " + vocabulary[zipf.Uint64()]); w%14 == 0 {
					said.WriteByte('.')
				}
			}
			prose += said.Len()
			put(`,%q:{"id":%[1]q,"parent":%q,"children":[%q],"message":{"id":%[1]q,"author":{"role":%[4]q,"name":null,"metadata":{}},"create_time":%d.25,"update_time":null,`+
				`"content":{"content_type":"text","parts":[%q]},"status":"finished_successfully","end_turn":true,"weight":1.0,"recipient":"all","channel":null,`+
				`"metadata":{"finish_details":{"type":"stop","stop_tokens":[200002]},"is_complete":true,"citations":[],"content_references":[],"model_slug":"gpt-4o",`+
				`"default_model_slug":"gpt-4o","parent_id":%[2]q,"request_id":%[1]q,"timestamp_":"absolute","message_type":null}}}`,
				id(n), id(n-1), id(n+1), role, 1_680_000_000+c*3000+n, said.String())
		}
		put("}}")
	}
	if put("]"); out.Flush() != nil || archive.Close() != nil {
		b.Fatal("the export could not be written")
	}
	return messages, prose
}

// BenchmarkImportChatGPT measures the peak of resident memory, until the export is searchable.
func BenchmarkImportChatGPT(b *testing.B) {
	path := filepath.Join(b.TempDir(), "export.zip")
	messages, prose := generateExport(b, path, *exportMB*1e6)
	cache, _ := os.UserCacheDir()
	for b.Loop() {
		h := newHome(b)
		cmd := exec.CommandContext(b.Context(), binary, "import", "chatgpt", path)
		cmd.Env = append(h.env, "WEFT_EMBEDDINGS="+*exportEmbeddings, "XDG_CACHE_HOME="+cache)
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), fmt.Sprint(messages, " messages added")) || strings.Contains(string(out), "warning") {
			b.Fatalf("%v\n%s", err, out)
		}
		peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
		if b.ReportMetric(peak, "peak-MiB"); peak > 200 && *exportEmbeddings == "none" {
			b.Errorf("the import took %.0f MiB", peak)
		}
		b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
	}
	b.ReportMetric(float64(messages), "messages")
	b.ReportMetric(float64(prose)/1e6, "text-MB")
}
