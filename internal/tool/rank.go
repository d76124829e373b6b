package tool

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"

	"example.com/weft/internal/text"
)

const (
	// wordsWeight is what a match of all of a query's words adds to a cosine.
	wordsWeight = 0.3
	// leastScore is below that of a tool which has anything to do with the query.
	leastScore = 0.15
)

// rank returns the tools that match a query, the best first: by its words, and by meaning where there is a model for that.
func (g *Gate) rank(ctx context.Context, tools []Tool, query string) []Tool {
	query = text.Head(strings.TrimSpace(query), 500)
	names, texts := make([]string, len(tools)), make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
		if source := g.sourceOf(t.Name); source != nil {
			names[i] = strings.TrimPrefix(t.Name, source.Prefix())
		}
		names[i] = strings.Join(words(names[i]), " ")
		texts[i] = names[i] + ": " + text.Line(t.Description, 500)
	}
	var cosines []float32
	if g.Similar != nil && query != "" {
		var err error
		if cosines, err = g.Similar(ctx, query, texts); err != nil && ctx.Err() == nil {
			slog.Warn("tools were found by their words alone", "error", err)
		}
	}
	scores := map[string]float64{}
	for i, score := range matchWords(names, tools, query) {
		if cosines != nil {
			if score = wordsWeight*score + float64(cosines[i]); score < leastScore {
				score = 0
			}
		}
		if scores[tools[i].Name] = score; strings.EqualFold(query, tools[i].Name) {
			scores[tools[i].Name] = math.Inf(1)
		}
	}
	tools = slices.DeleteFunc(slices.Clone(tools), func(t Tool) bool { return scores[t.Name] == 0 })
	slices.SortStableFunc(tools, func(a, b Tool) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return tools
}

// matchWords is BM25, scaled to lie from 0 to 1. A word of the name counts three times.
func matchWords(names []string, tools []Tool, query string) []float64 {
	documents, scores := make([][]string, len(tools)), make([]float64, len(tools))
	var total, most float64
	for i, t := range tools {
		name := stems(names[i])
		documents[i] = slices.Concat(name, name, name, stems(text.Head(t.Description, 1024)))
		total += float64(len(documents[i]))
	}
	for _, stem := range slices.Compact(slices.Sorted(slices.Values(stems(query)))) {
		counts := map[int]float64{}
		for i, document := range documents {
			for _, word := range document {
				if word == stem {
					counts[i]++
				}
			}
		}
		rarity := math.Log(1 + (float64(len(tools)-len(counts))+0.5)/(float64(len(counts))+0.5))
		most += rarity
		for i, count := range counts {
			scores[i] += rarity * count / (count + 1.2*(0.5+0.5*float64(len(documents[i])*len(tools))/total))
		}
	}
	for i := range scores {
		scores[i] /= max(most, 1e-9)
	}
	return scores
}

// words splits at anything but letters and digits, and inside camelCase. Each Chinese or Japanese character is a word.
func words(s string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range s {
		if unicode.IsUpper(r) && unicode.IsLower(last) || max(r, last) >= '⺀' && max(r, last) < '가' {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(strings.ReplaceAll(spaced.String(), "git hub", "github"), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

const stopWords = " a an and any are as at be by can do for from how i in into is it me my of on or our please s so some that the them these this to us use we what when which with you your "

func stems(s string) (found []string) {
	for _, word := range words(s) {
		if !strings.Contains(stopWords, " "+word+" ") {
			env := snowballstem.NewEnv(word)
			english.Stem(env)
			found = append(found, env.Current())
		}
	}
	return found
}
