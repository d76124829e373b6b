package e2e

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
)

var (
	peerServe  = flag.String("peer-serve", "", "a shell `script` that becomes a peer's server, with HOME, PORT, TOKEN, WORKSPACE, MODEL_URL and MODEL_KEY set")
	peerReady  = flag.String("peer-ready", "/health", "the `path` that answers once that server is ready")
	embeddings = flag.String("embeddings", "none", "Weft's memory.embeddings `setting`; local needs WEFT_TEST_MODELS")
)

// A rival is a server under measurement: Weft's, or a peer's.
type rival struct {
	*server
	label string
	ready time.Duration
}

// benchHome has a model that answers at once, and first reads three files if the message says so.
func benchHome(b *testing.B, model *llmtest.Server) *home {
	h := newHome(b).use(model)
	if h.env = append(h.env, "WEFT_EMBEDDINGS="+*embeddings); *embeddings == "local" {
		h.write("config.json", fmt.Sprintf(`{"memory": {"modelDir": %q}}`, realModels(b)))
	}
	return h
}

// rivals starts Weft's server, and the peer's if one is given.
func rivals(b *testing.B) (list []rival) {
	model := llmtest.Instant(b, "Noted.")
	for _, label := range []string{"", "peer-"} {
		h, ready := benchHome(b, model), "/health"
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			b.Fatal(err)
		}
		listener.Close()
		port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		s := &server{home: h, url: "http://127.0.0.1:" + port, token: "a-token-for-the-benchmark"}
		for _, name := range llmtest.InstantFiles {
			h.write("workspace/"+name, strings.Repeat("A line of a file.\n", 20))
		}
		h.env = append(h.env, "WEFT_API_TOKEN="+s.token, "TOKEN="+s.token, "PORT="+port, "WORKSPACE="+h.dir+"/workspace", "MODEL_URL="+model.URL, "MODEL_KEY="+llmtest.Key)
		args := []string{binary, "serve", "--port", port}
		if label == "" {
			h.ok("conversations")
		} else if *peerServe != "" {
			args, ready = []string{"sh", "-c", *peerServe}, *peerReady
		} else {
			break
		}
		s.cmd = exec.Command(args[0], args[1:]...)
		s.cmd.Env, s.cmd.Dir = h.env, h.dir
		began := time.Now()
		if err := s.cmd.Start(); err != nil {
			b.Fatal(err)
		}
		b.Cleanup(s.kill)
		for ; ; time.Sleep(500 * time.Microsecond) {
			if response, err := http.Get(s.url + ready); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
				break
			} else if time.Since(began) > time.Minute {
				b.Fatal(label, "server never became ready: ", err)
			}
		}
		list = append(list, rival{s, label, time.Since(began)})
	}
	return list
}

func (r rival) turn(session, text string) time.Duration {
	began := time.Now()
	contains(r.t, r.post(chatPath, chatBody(`"session_id":"`+session+`",`, text), 200), "Noted.")
	return time.Since(began)
}

// cpu is the time that the server's threads have run, which Linux tells.
func (r rival) cpu() (total time.Duration) {
	tasks := fmt.Sprintf("/proc/%d/task/", r.cmd.Process.Pid)
	entries, _ := os.ReadDir(tasks)
	for _, entry := range entries {
		var ran int64
		stat, _ := os.ReadFile(tasks + entry.Name() + "/schedstat")
		_, _ = fmt.Sscan(string(stat), &ran)
		total += time.Duration(ran)
	}
	return total
}

func (r rival) reportMemory(b *testing.B, unit string) {
	if mib, ok := r.resident(); ok {
		b.ReportMetric(mib, r.label+unit)
	}
}

func BenchmarkReady(b *testing.B) {
	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, r := range rivals(b) {
			times[r.label] = append(times[r.label], r.ready)
			time.Sleep(200 * time.Millisecond)
			r.reportMemory(b, "idle-MiB")
			r.kill()
		}
	}
	for label, list := range times {
		b.ReportMetric(median(list), label+"p50-ms")
	}
}

// BenchmarkTurn times turns by turns with the peer's, in conversations of ten.
func BenchmarkTurn(b *testing.B) {
	for _, kind := range []string{"plain", llmtest.InstantRead} {
		b.Run(kind, func(b *testing.B) {
			servers, zipf, times := rivals(b), newZipf(), map[string][]time.Duration{}
			for i := 0; b.Loop(); i++ {
				text := question(zipf, *embeddings) + " " + kind
				for _, r := range servers {
					if times[r.label] = append(times[r.label], r.turn(fmt.Sprint("s", i/10), text)); i == 9 {
						r.reportMemory(b, "MiB-after-10")
					}
				}
			}
			for label, list := range times {
				b.ReportMetric(median(list), label+"p50-ms")
			}
		})
	}
}

func BenchmarkManyConversations(b *testing.B) {
	const conversations, each = 32, 30
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = conversations
	for b.Loop() {
		for _, r := range rivals(b) {
			var running sync.WaitGroup
			began := time.Now()
			for c := range conversations {
				zipf := newZipf()
				running.Go(func() {
					for range each {
						r.turn(fmt.Sprint("s", c), question(zipf, *embeddings))
					}
				})
			}
			running.Wait()
			b.ReportMetric(conversations*each/time.Since(began).Seconds(), r.label+"turns/s")
			r.reportMemory(b, "MiB")
		}
	}
}

// BenchmarkLongConversation gives the CPU time of a turn after the first thousand.
func BenchmarkLongConversation(b *testing.B) {
	const measured = 50
	for b.Loop() {
		for _, r := range rivals(b) {
			zipf := newZipf()
			var before time.Duration
			for i := range 1000 + measured {
				if i == 1000 {
					before = r.cpu()
				}
				r.turn("long", question(zipf, *embeddings))
			}
			b.ReportMetric((r.cpu()-before).Seconds()*1000/measured, r.label+"cpu-ms")
		}
	}
}

// BenchmarkSync gives the time of one synced write on this disk. A turn makes two.
func BenchmarkSync(b *testing.B) {
	file, err := os.Create(b.TempDir() + "/file")
	for err == nil && b.Loop() {
		if _, err = file.WriteAt(make([]byte, 16<<10), 0); err == nil {
			err = file.Sync()
		}
	}
	if err != nil {
		b.Fatal(err)
	}
}
