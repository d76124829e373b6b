package httpapi

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

// agentRoutes are a second, smaller API over the same conversations.
func (s *server) agentRoutes() []route {
	return []route{
		on("GET /agents", "List the agents, the default one first", s.agents),
		on("GET /tools", "List the tools", s.tools),
		on("POST /sessions", "Start a conversation with an agent", s.startSession).replying(http.StatusCreated),
		on("GET /sessions", "List the conversations started over HTTP", s.agentSessions),
		on("GET /sessions/{id}", "Read a conversation", s.agentSession),
		on("DELETE /sessions/{id}", "Delete a conversation", func(r request, _ none) (none, error) { return none{}, s.change(r, s.Agent.Delete) }).replying(http.StatusNoContent),
		on("POST /sessions/{id}/turns", "Run one turn", s.turn),
	}
}

type agentInfo struct {
	ID            string   `json:"id"`
	Provider      string   `json:"provider"`
	Model         string   `json:"model"`
	SystemPrompt  string   `json:"systemPrompt"`
	Tools         []string `json:"tools"`
	MaxIterations int      `json:"maxIterations"`
}

func (s *server) agents(request, none) (list []agentInfo, err error) {
	settings := s.Agent.Settings.Now()
	for _, name := range settings.AgentNames() {
		a, err := settings.AgentNamed(name)
		if err != nil {
			return nil, err
		}
		info := agentInfo{ID: name, SystemPrompt: s.Agent.Redact(a.Prompt), Tools: []string{}, MaxIterations: a.MaxSteps}
		info.Provider, info.Model, _ = strings.Cut(a.Model, "/")
		for _, t := range s.Agent.Tools.Usable(tool.Caller{Tools: a.Tools}) {
			info.Tools = append(info.Tools, t.Name)
		}
		list = append(list, info)
	}
	return list, nil
}

type toolInfo struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

func (s *server) tools(request, none) (list []toolInfo, err error) {
	for _, t := range s.Agent.Tools.Usable(tool.Caller{}) {
		spec, err := t.Spec()
		if err != nil {
			return nil, err
		}
		list = append(list, toolInfo{spec.Name, spec.Description, spec.Schema})
	}
	return list, nil
}

type agentSession struct {
	SessionID string         `json:"sessionId"`
	AgentID   string         `json:"agentId"`
	CreatedAt time.Time      `json:"createdAt"`
	Messages  []agentMessage `json:"messages,omitzero"`
}

type agentMessage struct {
	store.Message
	Content string `json:"content"`
}

func agentSessionOf(c store.Conversation) agentSession {
	return agentSession{SessionID: strings.TrimPrefix(c.ID, origin+":"), AgentID: cmp.Or(c.Agent, config.DefaultAgent), CreatedAt: c.Created.UTC()}
}

func newSessionID() string { return "api_" + strings.ToLower(rand.Text()[:16]) }

func (s *server) startSession(r request, in struct {
	AgentID string `json:"agentId"`
	Space   string `json:"space,omitempty"`
}) (agentSession, error) {
	if in.AgentID == "" {
		return agentSession{}, badRequest("name the agentId; /agents lists them")
	}
	if _, err := s.Agent.Settings.Now().AgentNamed(in.AgentID); err != nil {
		return agentSession{}, failf(http.StatusNotFound, "%v", err)
	}
	id := newSessionID()
	session, err := s.named(id, in.Space)
	if session.Agent = in.AgentID; err == nil {
		err = s.Agent.Create(r.Context(), session)
	}
	return agentSession{SessionID: id, AgentID: in.AgentID, CreatedAt: s.Agent.Now().UTC()}, err
}

func (s *server) agentSessions(request, none) ([]agentSession, error) {
	stored, err := s.Agent.Log.Conversations(store.Filter{Origin: origin})
	list := []agentSession{}
	for _, c := range stored {
		list = append(list, agentSessionOf(c))
	}
	return list, err
}

func (s *server) agentSession(r request, _ none) (agentSession, error) {
	stored, err := s.find(r.PathValue("id"))
	if err != nil {
		return agentSession{}, err
	}
	session := agentSessionOf(stored)
	messages, err := s.messagesOf(stored)
	session.Messages = []agentMessage{}
	for _, m := range messages {
		session.Messages = append(session.Messages, agentMessage{m, m.Text})
	}
	return session, err
}

type turnReply struct {
	SessionID  string `json:"sessionId"`
	Output     string `json:"output"`
	Iterations int    `json:"iterations"`
}

func (s *server) turn(r request, in struct {
	Input string `json:"input"`
}) (turnReply, error) {
	stored, err := s.find(r.PathValue("id"))
	if err != nil {
		return turnReply{}, err
	}
	release, err := s.admit(r)
	if err != nil {
		return turnReply{}, err
	}
	defer release()
	session := newSession()
	session.Conversation, session.Fixed = stored.ID, true
	var outcome agent.Outcome
	var accepted agent.Receipt
	if agent.IsCommand(in.Input) {
		outcome, err = s.command(r, &session, in.Input)
	} else if accepted, err = s.Agent.Send(r.Context(), &session, event.Input{Text: in.Input}); err == nil {
		outcome, err = s.follow(r, accepted, nil)
	}
	return turnReply{r.PathValue("id"), outcome.Whole(), outcome.Steps}, err
}
