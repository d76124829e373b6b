package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
)

var (
	peer      = flag.String("peer", "", "a peer's one-shot `command`; the message is added as its last argument")
	peerSetup = flag.String("peer-setup", "", "a shell `script` that points the peer at the model, run once with HOME, MODEL_URL and MODEL_KEY set")
)

// words gives n made-up words whose frequencies follow Zipf's law, as real ones do.
func words(zipf *rand.Zipf, n int) string {
	var line []string
	for range n {
		word := ""
		for rank := zipf.Uint64() + 100; rank > 0; rank /= 70 {
			word += string("bdfgklmnprtvzh"[rank%14]) + string("aeiou"[rank/14%5])
		}
		line = append(line, word)
	}
	return strings.Join(line, " ")
}

// question gives eight made-up words. The local model leaves alone what is not English, so it gets four in a longer sentence.
func question(zipf *rand.Zipf, vectors string) string {
	if vectors == "local" {
		return strings.Repeat("what was it that we had ", 4) + words(zipf, 4)
	}
	return words(zipf, 8)
}

func newZipf() *rand.Zipf { return rand.NewZipf(rand.New(rand.NewPCG(7, 7)), 1.05, 20, 50_000) }

// fill gives the owner's memory files of 23-word lines, and indexes them.
func (h *home) fill(zipf *rand.Zipf, files, lines int) {
	h.scatter(zipf, files, lines)
	h.ok("memory", "reindex")
}

// scatter is fill without the indexing.
func (h *home) scatter(zipf *rand.Zipf, files, lines int) {
	for file := range files {
		var note strings.Builder
		for range lines {
			note.WriteString("- " + words(zipf, 23) + "\n")
		}
		h.write(fmt.Sprintf("memory/owner/notes/n%d.md", file), note.String())
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Millisecond)
}

// BenchmarkOneShot times the whole process, by turns with the peer's if one is given.
func BenchmarkOneShot(b *testing.B) {
	for _, files := range []int{0, 100, 1000} {
		b.Run(fmt.Sprint("lines=", files*100), func(b *testing.B) {
			model, zipf := llmtest.Instant(b, "Noted."), newZipf()
			h, other := benchHome(b, model), newHome(b)
			h.fill(zipf, files, 100)
			setup := exec.Command("sh", "-c", *peerSetup)
			setup.Env = append(other.env, "MODEL_URL="+model.URL, "MODEL_KEY="+llmtest.Key)
			if out, err := setup.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
			timed := func(cmd *exec.Cmd) time.Duration {
				began := time.Now()
				if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "Noted.") {
					b.Fatalf("%s: %v: %s", cmd, err, out)
				}
				return time.Since(began)
			}
			var ours, theirs []time.Duration
			for b.Loop() {
				message := question(zipf, *embeddings)
				ours = append(ours, timed(h.command("-m", message)))
				if args := strings.Fields(*peer); len(args) > 0 {
					cmd := exec.Command(args[0], append(args[1:], message)...)
					cmd.Env = other.env
					theirs = append(theirs, timed(cmd))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(ours), "p50-ms")
			if len(theirs) > 0 {
				b.ReportMetric(median(theirs), "peer-p50-ms")
				b.ReportMetric(median(ours)/median(theirs), "ratio")
			}
		})
	}
}
