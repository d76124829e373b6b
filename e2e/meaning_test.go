package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/testenv"
)

// embedWith chooses a value of memory.embeddings, with the fake as OpenAI.
func (h *home) embedWith(setting string, fake *llmtest.EmbeddingServer) *home {
	h.env = append(h.env, "WEFT_EMBEDDINGS="+setting, "OPENAI_API_KEY="+llmtest.Key)
	h.write("config.json", fmt.Sprintf(`{"providers": {"openai": {"baseUrl": %q}}, "retry": {"attempts": 1}}`, fake.URL))
	return h
}

func embedded(fake *llmtest.EmbeddingServer, text string) (times int) {
	return strings.Count(strings.Join(slices.Concat(fake.Batches()...), "\n"), text)
}

func realModels(t testing.TB) string {
	dir := os.Getenv("WEFT_TEST_MODELS")
	testenv.Need(t, dir != "", "WEFT_TEST_MODELS is not set; .ci/embedding-models downloads the models")
	return dir
}

// hub returns the instance to the default of local embeddings, with the models in dir as the hub. It counts the downloads.
func (h *home) hub(dir string) *atomic.Int32 {
	var requests atomic.Int32
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		repo, _, _ := strings.Cut(r.URL.Path, "/resolve/")
		http.ServeFile(w, r, filepath.Join(dir, path.Base(repo), path.Base(r.URL.Path)))
	}))
	h.t.Cleanup(hub.Close)
	h.env = append(h.env, "WEFT_EMBEDDINGS=", "HF_ENDPOINT="+hub.URL, "LocalAppData="+filepath.Dir(h.dir))
	return &requests
}

// The fake's vectors count stop words, which keyword search drops, so only they can match these.
const wordless, wordlessQuery = "To be or not to be", "be or not"

func TestAProvidersVectorsAreFusedWithKeywords(t *testing.T) {
	fake := llmtest.Embeddings(t, 256)
	h := newHome(t).embedWith("none", fake)
	h.said(append(everyday, wordless)...)
	if h.best(wordlessQuery) != "" || len(fake.Batches()) > 0 {
		t.Fatal("none used the provider")
	}
	h.embedWith("auto", fake).said(append(everyday, wordless)...)
	if batches := fake.Batches(); len(batches) != 1 || len(batches[0]) != len(everyday)+1 {
		t.Fatalf("the import sent %q", batches)
	}
	contains(t, h.best(wordlessQuery), wordless)
	contains(t, h.ok("memory", "search", wordlessQuery+" greyhounds"), wordless, "Biscuit")

	fake.FailNext(http.StatusInternalServerError)
	r := h.pipe("", "memory", "search", "greyhound")
	contains(t, r.stdout, "Biscuit")
	contains(t, r.stderr, "warning")
}

func TestServeEmbedsInTheBackgroundAndAgainForAnotherModel(t *testing.T) {
	h := newHome(t)
	h.said(append(everyday, wordless)...)
	for i, model := range []string{"openai/text-embedding-3-small", "openai/text-embedding-3-large"} {
		fake := llmtest.Embeddings(t, 128<<i)
		s := h.embedWith(model, fake).serve()
		finds := func(query, text string) func() bool {
			return func() bool {
				return strings.Contains(s.post("/v1/memory/search", `{"query": "`+query+`"}`, 200), text)
			}
		}
		eventually(t, "embedding", func() bool { return embedded(fake, "Biscuit") > 0 })
		eventually(t, "a hit by meaning", finds(wordlessQuery, wordless))
		if n := embedded(fake, "Biscuit"); n != 1 {
			t.Errorf("%s embedded a message %d times", model, n)
		}
		s.kill()
	}
}

func TestAChatDownloadsTheModelAndEmbedsBetweenTurns(t *testing.T) {
	model := llmtest.Chat(t, always("Fine."))
	h := newHome(t).use(model)
	h.said(everyday...)
	h.hub(realModels(t))
	h.openChat().await("will download its search model")
	// An ephemeral turn reads vectors, and cannot download the model.
	eventually(t, "recall by meaning", func() bool {
		return strings.Contains(h.recalled(model, "Can I take antibiotics?"), "penicillin")
	})
}

func TestAFailedDownloadLeavesKeywordSearch(t *testing.T) {
	model := llmtest.Chat(t, always("Fine."))
	h := newHome(t).use(model)
	requests := h.hub(t.TempDir())
	h.ok("-m", "My bicycle is green")
	contains(t, h.recalled(model, "What colour is my bicycle?"), "green")
	if requests.Load() > 0 {
		t.Error("a one-shot turn started a download")
	}
	r := h.pipe(history(everyday...), "import", "chat", "-")
	if contains(t, r.stderr, "could not be downloaded", "weft memory reindex"); r.code != 0 {
		t.Error("the import failed")
	}
	contains(t, h.ok("memory", "search", "--deep", "greyhound"), "Biscuit")
}

func TestLocalModelsFromDownloadToDeepSearch(t *testing.T) {
	dir, model := realModels(t), llmtest.Chat(t, always("Fine."))
	h := newHome(t).use(model)
	requests := h.hub(dir)
	contains(t, h.pipe(history(everyday...), "import", "chat", "-").stderr, "Downloading a search model: 100%")
	contains(t, h.best("which dog do I have"), "Biscuit")
	contains(t, h.recalled(model, "Can I take antibiotics?"), "penicillin")
	recallsOnlyWhatIsRelevant(h, model)
	if requests.Load() != 2 {
		t.Errorf("%d downloads before a deep search", requests.Load())
	}
	s := h.serve()
	plain, deep := s.post("/v1/memory/search", `{"query": "my pet"}`, 200), s.post("/v1/memory/search", `{"query": "my pet", "deep": true}`, 200)
	if contains(t, deep, "Biscuit"); deep == plain || requests.Load() != 4 || deep != h.ok("memory", "search", "--json", "--deep", "my pet") {
		t.Errorf("after %d downloads a deep search gives %s", requests.Load(), deep)
	}
}

func TestTheEnglishModelsLeaveOtherLanguagesAlone(t *testing.T) {
	with, without := newHome(t), newHome(t)
	requests := with.hub(t.TempDir())
	with.ok("config", "set", "memory.modelDir", realModels(t))
	texts := append([]string{"周五早上去牙科诊所复查", "我妹妹在上海的银行上班", "上个月我养了一只猫", "Сестра работает в банке", "Mi hermana trabaja en un banco"}, everyday...)
	with.said(texts...)
	without.said(texts...)
	contains(t, with.best("which dog do I have"), "Biscuit")
	for _, query := range []string{"我妹妹在哪里上班？", "我的猫", "Где работает сестра?", "¿Dónde trabaja mi hermana?"} {
		args := []string{"memory", "search", "--json", "--deep", query}
		if got, want := with.ok(args...), without.ok(args...); got != want {
			t.Errorf("%q finds %s with the models, and %s without", query, got, want)
		}
	}
	if requests.Load() > 0 {
		t.Error("a model was downloaded although its folder was named")
	}
}
