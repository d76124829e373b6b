package e2e

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/testenv"
)

// startLlama runs llama-server on loopback until the test ends, and returns its base URL.
func startLlama(t testing.TB, key, threads string) string {
	server, weights := os.Getenv("WEFT_TEST_LLAMA_SERVER"), os.Getenv("WEFT_TEST_GGUF")
	testenv.Need(t, server != "" && weights != "", `the real model is not set up; run: eval "$(.ci/real-model)"`)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()
	_, port, _ := net.SplitHostPort(address)

	var log bytes.Buffer
	cmd := exec.Command(server, "--model", weights, "--host", "127.0.0.1", "--port", port, "--api-key", key, "--ctx-size", "8192", "--parallel", "1", "--threads", threads, "--jinja")
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	t.Cleanup(func() { _ = cmd.Process.Kill(); <-exited })
	for deadline := time.After(2 * time.Minute); ; {
		select {
		case <-exited:
			t.Fatalf("llama-server exited:\n%s", &log)
		case <-deadline:
			t.Fatal("llama-server did not become ready")
		case <-time.After(100 * time.Millisecond):
		}
		if resp, err := http.Get("http://" + address + "/health"); err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return "http://" + address + "/v1"
			}
		}
	}
}

func TestRealModelHoldsAConversation(t *testing.T) {
	const key = "made-up-for-this-test"
	h := newHome(t)
	h.env = append(h.env, "WEFT_MODEL=llamacpp/smollm2", "WEFT_BASE_URL="+startLlama(t, key, "1"), "LLAMACPP_API_KEY="+key)
	h.write("config.json", `{"temperature": 0, "maxTokens": 96}`)

	usage := regexp.MustCompile(`(\d+) tokens in \((\d+) cached\)`)
	ask := func(conversation, message string) (answer string, input, cached int) {
		t.Helper()
		r := h.pipe("", "--trace", "-s", conversation, "-m", message)
		counts := usage.FindStringSubmatch(r.stderr)
		if r.code != 0 || strings.TrimSpace(r.stdout) == "" || counts == nil {
			t.Fatalf("%q: %+v", message, r)
		}
		t.Logf("%s\n%s(%s)", message, r.stdout, counts[0])
		input, _ = strconv.Atoi(counts[1])
		cached, _ = strconv.Atoi(counts[2])
		return r.stdout, input, cached
	}

	converse := func(first, second string) (right bool) {
		right, previous := true, 0
		for _, turn := range [][2]string{
			{"What is the capital of France?", "Paris"},
			{"My dog is called Biscuit.", ""},
			{"What is my dog called?", "Biscuit"},
		} {
			answer, input, cached := ask(first, turn[0])
			if input <= previous || cached < previous {
				t.Errorf("the server reused %d of %d tokens, and the request before had %d", cached, input, previous)
			}
			right, previous = right && strings.Contains(answer, turn[1]), input
		}
		answer, _, _ := ask(second, "What is my dog called?") // it may only repeat what was recalled, which shows as much
		return right && strings.Contains(answer, "Biscuit")
	}
	// What so small a model says depends even on the time of day in its prompt, so it gets more tries, each from an empty memory.
	for try := 1; !converse("first", "second"); try++ {
		if try == 5 {
			t.Fatal("the model never answered all three questions")
		}
		h.ok("conversations", "delete", "first", "second")
		h.ok("config", "set", "temperature", "0.3")
	}

	h.env = append(h.env, "LLAMACPP_API_KEY=not-the-right-key")
	contains(t, h.fails(1, "-m", "Hello"), "refused the key", "weft secret set LLAMACPP_API_KEY")
}

func TestRealModelIsSetUpByOneCommandAndNeedsNoNetwork(t *testing.T) {
	server, weights, embedder := os.Getenv("WEFT_TEST_LLAMA_SERVER"), os.Getenv("WEFT_TEST_GGUF"), os.Getenv("WEFT_TEST_MODELS")
	testenv.Need(t, server != "" && weights != "" && embedder != "", `the real models are not set up; run: eval "$(.ci/real-model; sh .ci/embedding-models)"`)
	alone := []string{"--user", "--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}
	testenv.Need(t, exec.Command("unshare", append(alone, "true")...).Run() == nil, "needs unshare, ip and user namespaces")
	h := newHome(t)
	h.env = append(h.env, "PATH="+os.Getenv("PATH")+":"+filepath.Dir(server), "LLAMA_ARG_THREADS=1", "WEFT_EMBEDDINGS=local")
	h.write("config.json", `{"temperature": 0, "maxTokens": 48, "tools": [], "memory": {"modelDir": `+strconv.Quote(embedder)+`}}`)
	offline := func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "unshare", append(append(alone, binary), args...)...)
		cmd.Env = h.env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("weft %q: %v\n%s", args, err, out)
		}
		return string(out)
	}
	contains(t, offline("setup", "--local", "--yes", "--model", weights), "answers")
	offline("-m", "My dog is called Biscuit.")
	contains(t, offline("-m", "What is the capital of France?"), "Paris")
	offline("-s", "asked", "-m", "What is my dog called?")
	contains(t, offline("conversations", "export", "--events", "asked"), `"recalled":[`, "Biscuit")
	offline("memory", "reindex")
	contains(t, offline("memory", "search", "puppy"), "Biscuit") // no word in common
}

// BenchmarkToolTasks reports how many of ten ordinary tasks the real model completes.
func BenchmarkToolTasks(b *testing.B) {
	h := newHome(b)
	h.env = append(h.env, "WEFT_MODEL=llamacpp/x", "WEFT_BASE_URL="+startLlama(b, "key", "2"), "LLAMACPP_API_KEY=key")
	h.write("config.json", `{"temperature": 0, "maxTokens": 80, "maxSteps": 3, "memory": {"recallChars": 0}}`)
	for name, content := range map[string]string{"wifi.txt": "The password is marmot77.", "todo.txt": "buy milk", "trips/lisbon.txt": "Hotel: Casa Azul"} {
		h.write("workspace/"+name, content)
	}
	h.write("memory/owner/notes/car.md", "The car's plate is KX-4417.")
	completed := 0
	// The proof is in the answer, or in the files of a folder or a file.
	for _, task := range []struct{ ask, proof, in string }{
		{"Read wifi.txt and tell me the password.", "marmot77", ""},
		{"Which files are in the trips folder?", "lisbon", ""},
		{"Create hello.txt containing the word sunshine.", "sunshine", "workspace/hello.txt"},
		{"In todo.txt, replace milk with bread.", "bread", "workspace/todo.txt"},
		{"Run the command `expr 1234 + 4321` and tell me its output.", "5555", ""},
		{"Which hotel is named in trips/lisbon.txt?", "Casa Azul", ""},
		{"Search your memory for my car's plate.", "KX-4417", ""},
		{"Save to memory that I am allergic to cashews.", "cashew", "memory"},
		{"Copy wifi.txt to backup.txt.", "marmot77", "workspace/backup.txt"},
		{"Write a shopping list with eggs and rice to list.txt.", "rice", "workspace/list.txt"},
	} {
		r := h.pipe("", "--trace", "-m", task.ask)
		done := strings.Contains(r.stdout, task.proof)
		if task.in != "" {
			done = slices.ContainsFunc(h.holding(task.proof), func(path string) bool { return strings.HasPrefix(path, filepath.Join(h.dir, task.in)) })
		}
		if done && r.code == 0 {
			completed++
		}
		fmt.Printf("%v, exit %d: %s\n%s%s\n", done, r.code, task.ask, r.stderr, r.stdout)
	}
	b.ReportMetric(float64(completed), "completed/10")
}
