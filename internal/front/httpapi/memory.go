package httpapi

import (
	"cmp"
	"net/http"
	"strings"

	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

func (s *server) memoryRoutes() []route {
	return []route{
		on("POST /v1/memory/search", "Search notes, documents and everything said", s.searchMemory),
		on("GET /v1/memory/get", "Read a note, or around a source that search gave", s.getMemory),
		on("POST /v1/memory/write", "Add to MEMORY.md, today's log or a note", s.writeMemory),
	}
}

func (s *server) searchMemory(r request, in struct {
	Query  string `json:"query"`
	Space  string `json:"space,omitempty"`
	Budget *int   `json:"budget,omitempty"`
	Deep   bool   `json:"deep,omitempty"`
}) (memory.Hits, error) {
	q := memory.Query{Space: spaceOf(in.Space), Text: in.Query, Budget: *cmp.Or(in.Budget, new(memory.SearchBudget)), Deep: in.Deep}
	if err := q.Check(); err != nil {
		return memory.Hits{}, refused(err)
	}
	if q.Deep {
		s.Agent.Memory.FetchReranker(r.Context(), memory.Reporter{})
	}
	hits, err := s.Agent.Memory.Search(r.Context(), q)
	return memory.HitsOf(hits), err
}

func (s *server) getMemory(_ request, in struct {
	Path  string `json:"-" query:"path"`
	Space string `json:"-" query:"space"`
	Start int    `json:"-" query:"start_line"`
	End   int    `json:"-" query:"end_line"`
}) (memory.Text, error) {
	got, err := s.Agent.Memory.Get(spaceOf(in.Space), cmp.Or(in.Path, "MEMORY.md"), in.Start, in.End)
	if err != nil {
		return got, failf(http.StatusNotFound, "%v", err)
	}
	got.Text = s.Agent.Redact(got.Text)
	return got, nil
}

func (s *server) writeMemory(r request, in struct {
	Content  string `json:"content"`
	Target   string `json:"target,omitempty"`
	Space    string `json:"space,omitempty"`
	Replaces string `json:"replaces,omitempty"`
}) (memory.Text, error) {
	change := memory.Change{
		Space: spaceOf(in.Space), Target: cmp.Or(in.Target, memory.Daily), Content: s.Agent.Redact(strings.TrimSpace(in.Content)), Old: in.Replaces,
		Origin: store.Origin{Cause: store.ByCommand},
	}
	name, err := s.Agent.Memory.Write(r.Context(), change)
	return memory.Text{Path: name, Text: change.Content}, refused(err)
}
