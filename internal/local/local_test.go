package local

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/testenv"
)

func TestTheModelSuitsTheMemory(t *testing.T) {
	for gib, want := range map[float64]string{0: "qwen3-0.6b", 3.8: "qwen3-0.6b", 5.7: "qwen3-1.7b", 7.6: "qwen3-4b", 16: "qwen3-4b", 32: "qwen3-8b"} {
		if got := Suited(uint64(gib * (1 << 30))).Name; got != want {
			t.Errorf("%v GiB: %s", gib, got)
		}
	}
}

func TestABrokenDownloadGoesOn(t *testing.T) {
	weights := bytes.Repeat([]byte("GGUF"), 10_000)
	var ranges []string
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ranges = append(ranges, r.URL.Path+" "+r.Header.Get("Range")); len(ranges) == 1 {
			w.Header().Set("Content-Length", fmt.Sprint(len(weights)))
			_, _ = w.Write(weights[:10_000])
			return
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weights))
	}))
	defer hub.Close()
	defer func(real []Weights) { Catalog = real }(Catalog)
	Catalog = []Weights{{"tiny", 0, int64(len(weights)), "a/b.gguf", fmt.Sprintf("%x", sha256.Sum256(weights))}}
	h := Host{Options: Options{Cache: t.TempDir(), Hub: hub.URL + "/", Download: hub.Client()}}
	file, err := h.File("Tiny")
	if err != nil {
		t.Fatal(err)
	}
	if err := h.Fetch(t.Context(), file, nil); err == nil || !strings.Contains(err.Error(), "again to go on") {
		t.Fatal(err)
	}
	if _, _, _, err := h.Serve(t.Context(), "tiny", 2048); err == nil || !strings.Contains(err.Error(), "weft setup --local") {
		t.Fatal(err)
	}
	if err := errors.Join(h.Fetch(t.Context(), file, nil), file.Verify()); err != nil || ranges[1] != "/a/b.gguf bytes=10000-" {
		t.Errorf("%v after %q", err, ranges)
	}
}

func TestInstallingUsesThePackageManagerPresentAndGivesItNoKey(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in is a shell script")
	}
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("OPENAI_API_KEY", "sk-private")
	t.Setenv("HOMEBREW_PREFIX", "/brew")
	h := Host{Options: Options{Cache: t.TempDir()}}
	if _, err := h.Installer(); err == nil || h.Program() != "" {
		t.Fatal("found something on an empty PATH")
	}
	if err := os.WriteFile(filepath.Join(bin, "brew"), []byte("#!/bin/sh\necho \"$* $HOMEBREW_PREFIX $OPENAI_API_KEY.\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	command, _ := h.Installer()
	var output bytes.Buffer
	if err := h.Install(t.Context(), command, &output); err == nil || !strings.Contains(err.Error(), "left no llama-server") || output.String() != "install llama.cpp /brew .\n" {
		t.Errorf("%v after %q", err, &output)
	}
}

func TestRealServerIsSharedGuardedAndStopped(t *testing.T) {
	program, weights := os.Getenv("WEFT_TEST_LLAMA_SERVER"), os.Getenv("WEFT_TEST_GGUF")
	testenv.Need(t, program != "" && weights != "", `the real model is not set up; run: eval "$(.ci/real-model)"`)
	t.Setenv("PATH", filepath.Dir(program))
	defer func(real time.Duration) { idleFor = real }(idleFor)
	options := Options{State: t.TempDir(), Client: func(string) *http.Client { return http.DefaultClient }}
	first, second := &Host{Options: options}, &Host{Options: options}
	defer first.Close()
	defer second.Close()
	serve := func(h *Host) (string, func()) {
		url, _, release, err := h.Serve(t.Context(), weights, 2048)
		if err != nil {
			t.Fatal(err)
		}
		return url, release
	}
	url, release := serve(first)
	if shared, _ := serve(second); shared != url {
		t.Errorf("%s and %s both run", url, shared)
	}
	resp, err := http.Post(url+"/chat/completions", "application/json", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	if resp.Body.Close(); resp.StatusCode != http.StatusUnauthorized {
		t.Errorf("without the key: %s", resp.Status)
	}
	for _, s := range first.servers {
		idleFor = 0
		release()
		<-s.ended
		break
	}
	idleFor = time.Minute
	if serve(second); len(second.servers) != 1 {
		t.Error("the second did not take over")
	}
	if _, _, _, err := first.Serve(t.Context(), program, 2048); err == nil || !strings.Contains(err.Error(), "llama-server ended with code") {
		t.Errorf("a file that is no model: %v", err)
	}
}
