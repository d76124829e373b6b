package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
)

// BenchmarkSearch indexes notes of 23-word lines, and times /v1/memory/search with eight-word questions.
func BenchmarkSearch(b *testing.B) {
	for _, c := range []struct {
		files, lines int
		vectors      string
	}{{10_000, 1, "none"}, {1000, 100, "none"}, {10_000, 100, "none"}, {1000, 100, "mock"}, {10_000, 1, "local"}} {
		b.Run(fmt.Sprintf("files=%d,lines=%d,vectors=%s", c.files, c.files*c.lines, c.vectors), func(b *testing.B) {
			h, zipf := newHome(b), newZipf()
			switch c.vectors {
			case "mock":
				fake := llmtest.Embeddings(b, 1536)
				h.embedWith(fake.Model, fake)
			case "local":
				h.hub(b.TempDir())
				h.ok("config", "set", "memory.modelDir", realModels(b))
			}
			h.scatter(zipf, c.files, c.lines)
			reindex := exec.CommandContext(b.Context(), binary, "memory", "reindex") // with no time limit
			reindex.Env = h.env
			began := time.Now()
			if out, err := reindex.CombinedOutput(); err != nil || strings.Contains(string(out), "warning") {
				b.Fatalf("%v: %s", err, out)
			}
			indexing, s := time.Since(began), h.serve()
			var times []time.Duration
			for b.Loop() {
				body := `{"query": "` + question(zipf, c.vectors) + `"}`
				began := time.Now()
				reply := s.post("/v1/memory/search", body, 200)
				times = append(times, time.Since(began))
				contains(b, reply, `"source":"notes/`)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(indexing.Seconds(), "index-s")
			b.ReportMetric(median(times), "p50-ms")
			if mib, known := s.resident(); known {
				b.ReportMetric(mib, "resident-MiB")
			}
		})
	}
}

// resident returns the server's memory in MiB, where there is a /proc.
func (s *server) resident() (float64, bool) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	found := regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)
	if found == nil {
		return 0, false
	}
	kib, err := strconv.ParseFloat(string(found[1]), 64)
	return kib / 1024, err == nil
}
