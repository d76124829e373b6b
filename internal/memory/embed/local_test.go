package embed

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/weft/internal/testenv"
)

func realModels(t testing.TB) Options {
	dir := os.Getenv("WEFT_TEST_MODELS")
	testenv.Need(t, dir != "", "WEFT_TEST_MODELS is not set; .ci/embedding-models downloads the models")
	return Options{Dir: dir, Cache: t.TempDir()}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRealModelsAgreeWithSentenceTransformers(t *testing.T) {
	local, reranker := NewLocal(realModels(t)), NewReranker(realModels(t))
	defer local.Close()
	defer reranker.Close()
	var rows []struct {
		Text, Query string
		Tokens      []int
		Vector      []float32
		Score       float32
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/reference.json")), &rows); err != nil || len(rows) == 0 {
		t.Fatal("no reference: ", err)
	}
	for _, row := range rows {
		cosine := Dot(must(local.Embed(t.Context(), []string{row.Text}))[0], normalize(row.Vector))
		score := must(reranker.Score(t.Context(), row.Query, []string{row.Text}))[0]
		t.Logf("cosine %.4f, score %.2f for %.2f: %.30q", cosine, score, row.Score, row.Text)
		if !(cosine >= 0.99 && cosine < 1.0001 && math.Abs(float64(score-row.Score)) < 0.3) {
			t.Error("that is too far from the reference")
		}
		if got := local.bert.vocab.single(row.Text, 256); !slices.Equal(got, row.Tokens) {
			t.Errorf("tokens are %v, want %v", got, row.Tokens)
		}
	}

	for _, c := range []struct {
		text     string
		from, to float64
	}{
		{"When did I last see the dentist about my wisdom tooth?", 0.9, 1},
		{"Remind Siobhan to restart the kubernetes cluster at 10:30", 0.7, 1},
		{"Wann war ich zuletzt wegen meines Weisheitszahns beim Zahnarzt?", 0, 0.5},
		{"Когда я последний раз был у зубного врача?", 0, 0},
		{"我上次看牙医是什么时候 ok", 0, 0.1},
		{"12:30 🎉", 0, 0},
	} {
		if got := Coverage(local, c.text); got < c.from || got > c.to {
			t.Errorf("coverage of %q is %.2f, want %v to %v", c.text, got, c.from, c.to)
		}
	}
}

// sentence is 32 tokens long.
const sentence = "We moved the meeting with the landlord to next Thursday because the heating in the old flat broke again and nobody could come to fix it before the weekend."

func BenchmarkRealModels(b *testing.B) {
	options := realModels(b)
	local, reranker := NewLocal(options), NewReranker(options)
	defer local.Close()
	defer reranker.Close()
	if err := local.Fetch(b.Context(), nil); err != nil || reranker.Fetch(b.Context(), nil) != nil {
		b.Fatal("the models are not usable: ", err)
	}
	for _, texts := range [][]string{{sentence}, {strings.Repeat(sentence, 9)}, slices.Repeat([]string{sentence}, 100)} {
		b.Run(fmt.Sprintf("%d of %d tokens", len(texts), len(local.bert.vocab.single(texts[0], 256))), func(b *testing.B) {
			for b.Loop() {
				must(local.Embed(b.Context(), texts))
			}
		})
	}
	b.Run("open and embed", func(b *testing.B) {
		for b.Loop() {
			fresh := NewLocal(options)
			must(fresh.Embed(b.Context(), []string{sentence}))
			fresh.Close()
		}
	})
	b.Run("rerank 50", func(b *testing.B) {
		for b.Loop() {
			must(reranker.Score(b.Context(), "Why was the meeting moved?", slices.Repeat([]string{sentence}, 50)))
		}
	})
}
