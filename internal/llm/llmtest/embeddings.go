package llmtest

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
)

// An EmbeddingServer is a fake Embeddings API with the limits of both OpenAI
// and Gemini. Texts that share words get near vectors. It closes when its test ends.
type EmbeddingServer struct {
	// URL is the base URL, and Model a name that Weft routes there once URL is
	// providers.openai.baseUrl and Key is OPENAI_API_KEY.
	URL, Model string

	width    int
	mu       sync.Mutex
	window   int
	failures []int
	batches  [][]string
}

// Embeddings starts a fake whose vectors have width values.
func Embeddings(t testing.TB, width int) *EmbeddingServer {
	s := &EmbeddingServer{Model: "openai/text-embedding-3-small", width: width, window: 8192}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}

// Batches returns the texts of each request that was answered, oldest first.
func (s *EmbeddingServer) Batches() [][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.batches)
}

// FailNext answers the next requests with these statuses.
func (s *EmbeddingServer) FailNext(statuses ...int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = statuses
}

// SetWindow makes the server refuse longer texts. It counts a token a byte, the worst case.
func (s *EmbeddingServer) SetWindow(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = tokens
}

func (s *EmbeddingServer) serve(w http.ResponseWriter, r *http.Request) {
	type item struct {
		Index  int       `json:"index,omitempty"`
		Vector []float32 `json:"embedding"`
	}
	var reply struct {
		Data  []item `json:"data,omitempty"`
		Usage struct {
			Tokens int `json:"prompt_tokens"`
		} `json:"usage,omitzero"`
		Error struct {
			Message string `json:"message"`
		} `json:"error,omitzero"`
	}
	w.Header().Set("Content-Type", "application/json")
	texts, refusal := s.accept(r)
	if refusal != nil {
		w.WriteHeader(refusal.status)
		reply.Error.Message = refusal.message
	}
	for i, text := range slices.Backward(texts) { // only the index promises the order
		reply.Data = append(reply.Data, item{i, s.vector(text)})
		reply.Usage.Tokens += len(text)
	}
	_ = json.NewEncoder(w).Encode(reply) // fails only if the client has gone
}

func (s *EmbeddingServer) accept(r *http.Request) ([]string, *fault) {
	var req struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&req)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.failures) > 0:
		status := s.failures[0]
		s.failures = s.failures[1:]
		return nil, &fault{status: status, message: http.StatusText(status)}
	case r.Method != http.MethodPost || r.URL.Path != "/v1/embeddings":
		return nil, &fault{status: http.StatusNotFound, message: "Invalid URL"}
	case r.Header.Get("Authorization") != "Bearer "+Key:
		return nil, &fault{status: http.StatusUnauthorized, message: "Incorrect API key provided"}
	case err != nil:
		return nil, invalid("%v", err)
	case !strings.Contains(req.Model, "embedding") || strings.Contains(req.Model, "/"):
		return nil, &fault{status: http.StatusNotFound, message: fmt.Sprintf("The model `%s` does not exist", req.Model)}
	case len(req.Input) == 0 || slices.Contains(req.Input, ""):
		return nil, invalid("input cannot be empty")
	case len(req.Input) > 100:
		return nil, invalid("at most 100 requests can be in one batch")
	case slices.ContainsFunc(req.Input, func(text string) bool { return len(text) > s.window }):
		return nil, invalid("This model's maximum context length is %d tokens", s.window)
	case len(strings.Join(req.Input, "")) > 300_000:
		return nil, invalid("max 300000 tokens per request")
	}
	s.batches = append(s.batches, req.Input)
	return req.Input, nil
}

// vector adds up a fixed random direction for each word. As with some real servers, its length is not 1.
func (s *EmbeddingServer) vector(text string) []float32 {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if len(words) == 0 {
		words = []string{text}
	}
	vector := make([]float32, s.width)
	for _, word := range words {
		hash := fnv.New64a()
		hash.Write([]byte(word))
		direction := rand.NewPCG(hash.Sum64(), 0)
		for i := range vector {
			vector[i] += float32(int8(direction.Uint64()))
		}
	}
	return vector
}
