package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"example.com/weft/internal/memory"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/store"
)

func (s *server) noteRoutes() []route {
	return []route{
		on("GET /v1/memory/graph", "Give the notes and their links, unless they are still at that version", func(r request, in struct {
			Space  string `json:"-" query:"space"`
			Unless string `json:"-" query:"unless"`
		}) (memory.Graph, error) {
			return s.Agent.Memory.Graph(r.Context(), spaceOf(in.Space), in.Unless)
		}),
		on("GET /v1/memory/note", "Read a note with its backlinks, its facts' sources and its marked entries", s.readNote),
		on("PUT /v1/memory/note", "Replace a note's text, if it is still at the version that was read", s.saveNote),
		on("POST /v1/memory/rename", "Rename a note, or merge it into another; links follow", s.renameNote),
		on("GET /v1/memory/review", "List held writes and marked entries", func(r request, in struct {
			Space string `json:"-" query:"space"`
		}) ([]memory.Marked, error) {
			return s.Agent.Memory.Review(r.Context(), spaceOf(in.Space))
		}),
		on("POST /v1/memory/review", "Confirm or remove one of those", s.settle),
		on("POST /v1/memory/undo", "Take back the last change, or the one numbered", s.undo),
		on("POST /v1/memory/forget", "Show where some words stand; with confirm, erase them for good", s.forget),
		on("GET /v1/audit", "List the latest rows of the audit log", s.audit),
	}
}

func (s *server) readNote(r request, in struct {
	Path  string `json:"-" query:"path"`
	Space string `json:"-" query:"space"`
}) (memory.Note, error) {
	note, err := s.Agent.Memory.Note(r.Context(), spaceOf(in.Space), in.Path)
	note.Text = s.Agent.Redact(note.Text)
	for i := range note.Facts {
		fact := &note.Facts[i]
		if fact.Fact.Text = s.Agent.Redact(fact.Fact.Text); fact.Change != nil {
			fact.Change.Added, fact.Change.Removed = "", ""
		}
	}
	return note, refused(err)
}

type notePath struct {
	Path string `json:"path"`
}

func conflicting(err error) error {
	if errors.Is(err, memory.ErrConflict) {
		return failf(http.StatusConflict, "%v", err)
	}
	return refused(err)
}

func (s *server) saveNote(r request, in struct {
	Path    string `json:"path"`
	Text    string `json:"text"`
	Version string `json:"version"`
	Space   string `json:"space,omitempty"`
}) (notePath, error) {
	if old, _ := s.Agent.Memory.Get(spaceOf(in.Space), in.Path, 0, 0); strings.Count(in.Text, secret.Mask) > strings.Count(old.Text, secret.Mask) {
		return notePath{}, badRequest("the note holds a secret that is masked here, and saving would destroy it; edit the file itself")
	}
	path, err := s.Agent.Memory.Save(r.Context(), spaceOf(in.Space), in.Path, s.Agent.Redact(in.Text), in.Version)
	return notePath{path}, conflicting(err)
}

func (s *server) renameNote(r request, in struct {
	Path  string `json:"path"`
	To    string `json:"to"`
	Merge bool   `json:"merge,omitempty"`
	Space string `json:"space,omitempty"`
}) (notePath, error) {
	path, err := s.Agent.Memory.Rename(r.Context(), spaceOf(in.Space), in.Path, in.To, in.Merge)
	return notePath{path}, conflicting(err)
}

func (s *server) settle(r request, in struct {
	ID      string `json:"id"`
	Confirm *bool  `json:"confirm"`
	Space   string `json:"space,omitempty"`
}) (memory.Marked, error) {
	if in.Confirm == nil {
		return memory.Marked{}, badRequest("confirm must be true or false")
	}
	entry, err := s.Agent.Memory.Settle(r.Context(), spaceOf(in.Space), in.ID, *in.Confirm)
	return entry, refused(err)
}

type undone struct {
	Changes []notePath `json:"changes"`
}

func (s *server) undo(r request, in struct {
	Change int64  `json:"change,omitempty"`
	Space  string `json:"space,omitempty"`
}) (reply undone, _ error) {
	changes, err := s.Agent.Memory.Undo(r.Context(), store.ChangeFilter{Space: spaceOf(in.Space), With: in.Change})
	for _, c := range changes {
		reply.Changes = append(reply.Changes, notePath{c.Path})
	}
	return reply, refused(err)
}

type forgetting struct {
	Description string `json:"description"`
	Forgotten   bool   `json:"forgotten"`
}

func (s *server) forget(r request, in struct {
	Text    string `json:"text"`
	Confirm bool   `json:"confirm,omitempty"`
	Space   string `json:"space,omitempty"`
}) (forgetting, error) {
	found, err := s.Agent.Memory.PlanForget(r.Context(), spaceOf(in.Space), in.Text)
	if err != nil {
		return forgetting{}, refused(err)
	}
	if in.Confirm {
		err = s.Agent.Memory.Forget(context.WithoutCancel(r.Context()), found)
	}
	return forgetting{s.Agent.Redact(found.Describe()), in.Confirm}, err
}

func (s *server) audit(_ request, in struct {
	Type    string `json:"-" query:"type"`
	Result  string `json:"-" query:"result"`
	Tool    string `json:"-" query:"tool"`
	Session string `json:"-" query:"session"`
	Limit   int    `json:"-" query:"limit"`
}) ([]store.AuditEntry, error) {
	if in.Limit < 1 || in.Limit > 10_000 {
		in.Limit = 50
	}
	return s.Agent.Log.AuditLog(store.AuditFilter{Action: store.Action(in.Type), Outcome: store.Outcome(in.Result), Name: in.Tool, Conversation: in.Session, Limit: in.Limit})
}
