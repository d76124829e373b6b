package e2e

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/testenv"
)

// startLlama runs llama-server on loopback until the test ends, and returns its base URL.
func startLlama(t *testing.T, key string) string {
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
	cmd := exec.Command(server, "--model", weights, "--host", "127.0.0.1", "--port", port, "--api-key", key, "--ctx-size", "8192", "--parallel", "1", "--threads", "1", "--jinja")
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
	h.env = append(h.env, "WEFT_MODEL=llamacpp/smollm2", "WEFT_BASE_URL="+startLlama(t, key), "LLAMACPP_API_KEY="+key)
	h.write("config.json", `{"temperature": 0, "maxTokens": 48}`)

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

	previous := 0
	for _, turn := range [][2]string{
		{"What is the capital of France?", "Paris"},
		{"My dog is called Biscuit.", ""},
		{"What is my dog called?", "Biscuit"},
	} {
		answer, input, cached := ask("first", turn[0])
		contains(t, answer, turn[1])
		if input <= previous || cached < previous {
			t.Errorf("the server reused %d of %d tokens, and the request before had %d", cached, input, previous)
		}
		previous = input
	}
	answer, _, _ := ask("second", "What is my dog called?")
	contains(t, answer, "Biscuit")

	h.env = append(h.env, "LLAMACPP_API_KEY=not-the-right-key")
	contains(t, h.fails(1, "-m", "Hello"), "refused the key", "weft secret set LLAMACPP_API_KEY")
}
