package httpapi

import (
	"cmp"
	"net/http"

	"example.com/weft/internal/memory"
)

func (s *server) searchMemory(r *http.Request) (any, error) {
	request := struct {
		Query, Space string
		Budget       int
		Deep         bool
	}{Budget: memory.SearchBudget}
	if err := readJSON(r, &request); err != nil {
		return nil, err
	}
	q := memory.Query{Space: cmp.Or(request.Space, memory.Owner), Text: request.Query, Budget: request.Budget, Deep: request.Deep}
	if err := q.Check(); err != nil {
		return nil, badRequest("%v", err)
	}
	if q.Deep {
		s.Agent.Memory.FetchReranker(r.Context(), memory.Reporter{})
	}
	hits, err := s.Agent.Memory.Search(r.Context(), q)
	return memory.HitsOf(hits), err
}
