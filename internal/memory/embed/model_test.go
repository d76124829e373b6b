package embed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// tinyVocab has the framing tokens in their places, and spells any English word.
func tinyVocab() (lines []string) {
	for i := range closing + 1 {
		lines = append(lines, fmt.Sprintf("[unused%d]", i))
	}
	for c := 'a'; c <= 'z'; c++ {
		lines = append(lines, string(c), "##"+string(c))
	}
	return append(lines, "cat", "##ts", ".", "é", "猫")
}

// tinyModel makes up a one-layer BERT, and returns it with its files by name.
func tinyModel() (spec, map[string][]byte) {
	const width = 64
	s := spec{repo: "made-up/tiny", revision: "r", shape: shape{words: len(tinyVocab()), tokens: 32, layers: 1, heads: 2, width: width, inner: width}}
	var entries []string
	var data []byte
	random := rand.New(rand.NewPCG(1, 2))
	add := func(name string, n int) {
		entries = append(entries, fmt.Sprintf(`%q:{"dtype":"F32","shape":[%d],"data_offsets":[%d,%d]}`, name, n, len(data), len(data)+4*n))
		for range n {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(random.NormFloat64())))
		}
	}
	add("embeddings.word_embeddings.weight", s.shape.words*width)
	add("embeddings.position_embeddings.weight", s.shape.tokens*width)
	add("embeddings.token_type_embeddings.weight", 2*width)
	for _, name := range []string{"embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"} {
		add(name+".LayerNorm.weight", width)
		add(name+".LayerNorm.bias", width)
	}
	for _, name := range []string{"attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense", "intermediate.dense", "output.dense"} {
		add("encoder.layer.0."+name+".weight", width*width)
		add("encoder.layer.0."+name+".bias", width)
	}
	header := "{" + strings.Join(entries, ",") + "}"
	weights := slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), data)
	vocab := []byte(strings.Join(tinyVocab(), "\n") + "\n")
	pinned := func(file []byte) pin { return pin{int64(len(file)), fmt.Sprintf("%x", sha256.Sum256(file))} }
	s.weights, s.vocab = pinned(weights), pinned(vocab)
	return s, map[string][]byte{"model.safetensors": weights, "vocab.txt": vocab}
}

// tinyFolder returns the tiny model, read from a folder of the user's.
func tinyFolder(t *testing.T) *Local {
	s, files := tinyModel()
	o := Options{Dir: t.TempDir(), Cache: t.TempDir()}
	for name, data := range files {
		if err := errors.Join(os.MkdirAll(filepath.Join(o.Dir, "tiny"), 0o700), os.WriteFile(filepath.Join(o.Dir, "tiny", name), data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	local := &Local{newModel(s, o)}
	t.Cleanup(func() { local.Close() })
	return local
}

func TestModelIsDownloadedOnceAndRepaired(t *testing.T) {
	s, files := tinyModel()
	var requests atomic.Int32
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(files[strings.TrimPrefix(r.URL.Path, "/made-up/tiny/resolve/r/")]))
	}))
	defer hub.Close()
	local := &Local{newModel(s, Options{Cache: t.TempDir(), BaseURL: hub.URL + "/", Client: hub.Client()})}
	defer local.Close()
	if _, err := local.Embed(t.Context(), []string{"cat"}); local.Ready() || !errors.Is(err, ErrNotReady) {
		t.Fatal("before the download: ", err)
	}
	for range 2 {
		if err := local.Fetch(t.Context(), nil); err != nil || !local.Ready() || requests.Load() != 2 {
			t.Fatalf("%v after %d requests", err, requests.Load())
		}
	}
	want := must(local.Embed(t.Context(), []string{"cat"}))[0]

	local.rest()
	weights := local.sources()[1]
	if err := errors.Join(os.Truncate(local.prepared().Path, 100), os.WriteFile(weights.Path, make([]byte, weights.Size), 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := local.Fetch(t.Context(), nil); err != nil || !slices.Equal(must(local.Embed(t.Context(), []string{"cat"}))[0], want) {
		t.Fatal("a damaged cache was not repaired: ", err)
	}
}

func TestWrongFileInTheUsersFolderIsNamedAndKept(t *testing.T) {
	local := tinyFolder(t)
	weights := local.sources()[1].Path
	if err := os.WriteFile(weights, []byte("version https://git-lfs.github.com/spec/v1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := local.Fetch(t.Context(), nil); err == nil || !strings.Contains(err.Error(), path.Base(weights)+": its checksum") || local.Ready() {
		t.Fatal(err)
	}
	must(os.Stat(weights))
}

func TestVectorDependsOnItsTextAlone(t *testing.T) {
	local := tinyFolder(t)
	texts := []string{strings.Repeat("cats. ", 1e5), "", "cat", "\xff\xfe", "cats nap", "nap cats"}
	together := must(local.Embed(t.Context(), texts))
	for i, text := range slices.Backward(texts) {
		if alone := must(local.Embed(t.Context(), []string{text}))[0]; !slices.Equal(alone, together[i]) || !(math.Abs(float64(Dot(alone, alone))-1) < 1e-4) {
			t.Errorf("%.20q gives %v alone and %v among others", text, alone, together[i])
		}
	}
	if slices.Equal(together[4], together[5]) {
		t.Error("word order makes no difference")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := local.Embed(ctx, texts); !errors.Is(err, context.Canceled) {
		t.Error("after a cancel: ", err)
	}
}

func TestIdleModelIsUnmappedButNeverWhileInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local := tinyFolder(t)
		mappedAfter := func(wait time.Duration) bool {
			time.Sleep(wait)
			synctest.Wait()
			local.mu.Lock()
			defer local.mu.Unlock()
			return local.mapping != nil
		}
		for range 2 {
			must(local.Embed(t.Context(), []string{"cat"}))
			if !mappedAfter(idleFor-time.Second) || mappedAfter(2*time.Second) {
				t.Fatal("it was not unmapped after a minute")
			}
		}
		err := local.use(func(*bert) {
			if local.Close(); !mappedAfter(time.Hour) {
				t.Error("it was unmapped during a call")
			}
		})
		if err != nil || mappedAfter(0) {
			t.Error("it stayed mapped after Close: ", err)
		}
	})
}

func FuzzTokensSpellTheWords(f *testing.F) {
	lines := tinyVocab()
	file := []byte(strings.Join(lines, "\n") + "\n")
	v := vocabulary{make([]uint32, slots), make([]uint32, len(lines)+1), make([]byte, len(file))}
	v.fill(file)
	f.Add("Cats, CAFÉ猫\u200b. \xff", strings.Repeat("long ", 20))
	f.Fuzz(func(t *testing.T, a, b string) {
		for word := range words(a) {
			ids, spelled := v.pieces(nil, word), ""
			for _, id := range ids {
				spelled += strings.TrimPrefix(lines[id], "##")
			}
			if spelled != string(word) && !slices.Equal(ids, []int{unknown}) {
				t.Errorf("%q became %q", word, spelled)
			}
		}
		if ids, second := v.pair(a, b, 16); len(ids) > 16 || ids[0] != opening || ids[second-1] != closing || ids[len(ids)-1] != closing {
			t.Errorf("the pair is %v, with its second text at %d", ids, second)
		}
	})
}
