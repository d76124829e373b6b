package index

import (
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/weft/internal/memory/terms"
	"example.com/weft/internal/store/sqlite"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Index {
	ix := Open(filepath.Join(t.TempDir(), "index.db"))
	t.Cleanup(func() { check(t, ix.Close()) })
	return ix
}

// ours scores as FTS5's bm25 does, and returns the score of each "source:line" that matches.
func ours(t *testing.T, ix *Index, words []string, limit int) map[string]float64 {
	scores := map[string]float64{}
	check(t, ix.Read(func(v *View) error {
		q := Query{Terms: terms.Of(strings.Join(words, " ")), K1: 1.2, B: 0.75, Limit: limit}
		entries, total := v.Totals()
		for kind := range q.Length {
			q.Length[kind], q.Prior[kind] = float64(total[Note])/float64(entries[Note]), 1
		}
		having, err := v.Frequencies(q.Terms)
		check(t, err)
		for _, n := range having {
			q.Weights = append(q.Weights, max(1e-6, math.Log((float64(entries[Note])-float64(n)+0.5)/(float64(n)+0.5))))
		}
		hits, err := v.Search(q)
		for _, hit := range hits {
			scores[fmt.Sprint(hit.Source, ":", hit.Line)] = hit.Score
		}
		return err
	}))
	return scores
}

func TestScoresAgreeWithFTS5ThroughUpdatesAndDeletes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.1, 2, 400)
	words := func(n int) (list []string) {
		for range n {
			list = append(list, fmt.Sprint("w", zipf.Uint64()))
		}
		return list
	}
	ix, oracle := open(t), sqlite.OpenMemory()
	defer oracle.Close()
	exec := func(query string, args ...any) {
		_, err := oracle.Exec(query, args...)
		check(t, err)
	}
	exec("CREATE VIRTUAL TABLE lines USING fts5(source UNINDEXED, line UNINDEXED, text)")
	for round := range 12 {
		check(t, ix.Write(func(w *Writer) error {
			for _, file := range random.Perm(24)[:10] {
				name, stamp := fmt.Sprint("n", file), int64(0)
				exec("DELETE FROM lines WHERE source = ?", name)
				var entries []Entry
				// One in four is removed. The rest are long enough for common words to seal blocks.
				for line := range min(1, random.IntN(4)) * random.IntN(300) {
					text := strings.Join(words(1+random.IntN(20)), " ")
					exec("INSERT INTO lines VALUES (?, ?, ?)", name, line, text)
					entries, stamp = append(entries, Entry{Source: name, Kind: Note, Line: line, Text: text, Words: terms.Of(text)}), 1
				}
				check(t, w.ReplaceFile(name, stamp, entries))
			}
			return nil
		}))
		for range 6 {
			query := slices.Compact(slices.Sorted(slices.Values(words(1 + random.IntN(4)))))
			all, best := ours(t, ix, query, 1<<20), ours(t, ix, query, 10)
			var want []float64
			check(t, oracle.Each(func(rows *sql.Rows) error {
				var at string
				var score float64
				err := rows.Scan(&at, &score)
				if want = append(want, score); math.Abs(all[at]-score) > 1e-4*score {
					t.Fatalf("round %d, %q: %s scores %v, and %v in FTS5", round, query, at, all[at], score)
				}
				return err
			}, "SELECT source || ':' || line, -bm25(lines) FROM lines WHERE lines MATCH ? ORDER BY 2 DESC", strings.Join(query, " OR ")))
			if len(all) != len(want) || len(best) != min(10, len(want)) {
				t.Fatalf("round %d, %q: %d and %d hits, and %d in FTS5", round, query, len(all), len(best), len(want))
			}
			for at, score := range best {
				if score < want[len(best)-1]*(1-1e-4) {
					t.Fatalf("round %d, %q: %s is not among the best ten", round, query, at)
				}
			}
		}
	}
	var sealed int
	if check(t, ix.db.QueryRow("SELECT count(*) FROM blocks").Scan(&sealed)); sealed == 0 {
		t.Error("no block was sealed, so their rewriting went untested")
	}
}

func TestNearestFindsWhatAFullScanDoes(t *testing.T) {
	for _, width := range []int{384, 1536} {
		random, ix := rand.New(rand.NewPCG(3, 4)), open(t)
		// around returns a vector of length 1 whose cosine with center is about 0.7.
		around := func(center []float32) []float32 {
			v, length := make([]float32, width), 0.0
			for i := range v {
				v[i] = center[i] + float32(random.NormFloat64()/math.Sqrt(float64(width)))
				length += float64(v[i] * v[i])
			}
			for i := range v {
				v[i] /= float32(math.Sqrt(length))
			}
			return v
		}
		var entries []Entry
		var vectors [][]float32
		for line := range 1200 {
			entries = append(entries, Entry{Source: "n", Kind: Note, Line: line, Text: fmt.Sprint(line)})
			vectors = append(vectors, around(make([]float32, width)))
		}
		check(t, ix.Write(func(w *Writer) error { return w.ReplaceFile("n", 1, entries) }))
		var backlog Backlog
		check(t, ix.Read(func(v *View) (err error) { backlog, err = v.Backlog("m", 2000); return err }))
		check(t, ix.SetVectors(backlog, vectors))
		// An edit drops the first lines, and the others keep their vectors.
		const dropped = 100
		check(t, ix.Write(func(w *Writer) error { return w.ReplaceFile("n", 2, entries[dropped:]) }))
		check(t, ix.Read(func(v *View) error {
			for line := 0; line < len(entries); line += 37 {
				hits, err := v.Nearest(around(vectors[line]), 5, [Kinds]float64{}, Turns{})
				if check(t, err); len(hits) != 5 || (hits[0].Line == line) != (line >= dropped) {
					t.Errorf("width %d: near line %d are %v", width, line, hits)
				}
			}
			return nil
		}))
	}
}
