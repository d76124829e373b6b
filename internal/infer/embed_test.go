package infer_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/store"
)

func TestEmbeddingsAreBatchedRetriedAndAudited(t *testing.T) {
	server := llmtest.Embeddings(t, 8)
	f := served(t, server.Model, server.URL)
	texts := append(slices.Repeat([]string{strings.Repeat("語", 4000)}, 50), "")
	for i := range 200 {
		texts = append(texts, fmt.Sprint("note ", i))
	}
	server.FailNext(http.StatusTooManyRequests)
	vectors, err := f.Embed(t.Context(), server.Model, texts)
	if err != nil || len(vectors) != len(texts) || len(server.Batches()) != 4 {
		t.Fatalf("%d vectors in %d requests, %v", len(vectors), len(server.Batches()), err)
	}
	if len(f.rows) != 5 || f.rows[0].Outcome != store.OutcomeError || f.rows[1].Tokens == 0 || f.rows[1].Name != server.Model {
		t.Errorf("audit: %+v", f.rows)
	}
	for _, i := range []int{0, 50, 51, 140, 250} {
		if alone, err := f.Embed(t.Context(), server.Model, texts[i:i+1]); err != nil || !slices.Equal(alone[0], vectors[i]) {
			t.Errorf("text %d got another's vector (%v)", i, err)
		}
	}
}

func TestTextIsShortenedForASmallEmbeddingModel(t *testing.T) {
	server := llmtest.Embeddings(t, 8)
	f := served(t, server.Model, server.URL)
	texts := []string{"short", strings.Repeat("long ", 1000)}
	server.SetWindow(512)
	if vectors, err := f.Embed(t.Context(), server.Model, texts); err != nil || len(vectors) != 2 {
		t.Fatal(err)
	}
	server.SetWindow(1)
	if _, err := f.Embed(t.Context(), server.Model, texts); !errors.Is(err, llm.ErrOverflow) || !strings.Contains(err.Error(), "memory.embeddings") {
		t.Fatal(err)
	}
}

func TestOddEmbeddingRepliesAreRefused(t *testing.T) {
	for reply, want := range map[string]error{
		`{"data":[{"embedding":[1]}]}`:                     llm.ErrReply,
		`{"data":[{"embedding":[1]},{"embedding":[1,2]}]}`: llm.ErrReply,
		`{"data":[{},{}]}`:                                 llm.ErrReply,
		`{"error":{"message":"no credit","code":402}}`:     llm.ErrSpend,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, reply)
		}))
		if _, err := served(t, "custom/e", server.URL).Embed(t.Context(), "custom/e", []string{"a", "b"}); !errors.Is(err, want) {
			t.Errorf("%s: %v", reply, err)
		}
		server.Close()
	}
}

func TestAutomaticEmbeddingModelFollowsTheKeys(t *testing.T) {
	f := newFixture(t, nil)
	for key, want := range map[string]string{"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": "openai/text-embedding-3-small", "GEMINI_API_KEY": "gemini/gemini-embedding-001"} {
		f.Env = func(name string) string { return map[string]string{key: llmtest.Key}[name] }
		if got := f.EmbeddingModel(); got != want {
			t.Errorf("with %s: %q", key, got)
		}
	}
	if _, err := f.Embed(t.Context(), "own/model", []string{"a"}); err == nil || !strings.Contains(err.Error(), "has no embeddings") {
		t.Error(err)
	}
}
