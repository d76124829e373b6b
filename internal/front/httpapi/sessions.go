package httpapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/memory/ingest"
	"example.com/weft/internal/store"
)

func (s *server) sessionRoutes() []route {
	return []route{
		on("GET /v1/sessions", "List the conversations of every front, the latest first", s.listSessions),
		on("POST /v1/sessions", "Create a conversation", s.createSession).replying(http.StatusCreated),
		on("GET /v1/sessions/{id}", "Read a conversation's messages since it was last cleared", s.readSession),
		on("DELETE /v1/sessions/{id}", "Delete a conversation; notes stay", s.deleteSession),
		on("POST /v1/sessions/{id}/clear", "Empty a conversation's context; what was said can still be recalled", s.clearSession),
		on("POST /v1/sessions/{id}/messages", "Send a message or a slash command without waiting for the answer", s.post).replying(http.StatusAccepted).large(),
		on("GET /v1/sessions/{id}/events", "Stream a conversation's events, after a sequence number or Last-Event-ID", s.events),
		on("POST /v1/cancel", "Stop a conversation's running turn", s.cancel),
		on("GET /v1/permissions/pending", "List the approvals that wait", s.pending),
		on("POST /v1/permissions/{id}/resolve", "Answer an approval", s.resolve),
	}
}

type sessionInfo struct {
	Key      string          `json:"key"`
	Title    string          `json:"title"`
	Space    string          `json:"space"`
	Created  time.Time       `json:"created_at"`
	Updated  time.Time       `json:"updated_at"`
	Seq      int64           `json:"seq"`
	Messages []store.Message `json:"messages,omitzero"`
}

func infoOf(c store.Conversation) sessionInfo {
	return sessionInfo{Key: c.ID, Title: c.Title, Space: c.Space, Created: c.Created.UTC(), Updated: c.Updated.UTC(), Seq: c.Last}
}

type sessionList struct {
	Sessions []sessionInfo `json:"sessions"`
}

func (s *server) listSessions(_ request, in struct {
	Limit int    `json:"-" query:"limit"`
	Space string `json:"-" query:"space"`
}) (sessionList, error) {
	stored, err := s.Agent.Log.Conversations(store.Filter{Limit: in.Limit, Space: in.Space})
	list := sessionList{[]sessionInfo{}}
	for _, c := range stored {
		list.Sessions = append(list.Sessions, infoOf(c))
	}
	return list, err
}

// A receipt says what was done to which conversation.
type receipt struct {
	SessionID string `json:"session_id"`
	Key       string `json:"key,omitempty"`
	Deleted   bool   `json:"deleted,omitempty"`
	Cleared   bool   `json:"cleared,omitempty"`
	Cancelled *bool  `json:"cancelled,omitempty"`
	// Turn is the sequence number of an accepted message. Message is a command's result.
	Turn    int64  `json:"turn,omitempty"`
	Message string `json:"message,omitempty"`
}

func (s *server) createSession(r request, in struct {
	SessionID string `json:"session_id,omitempty"`
	Space     string `json:"space,omitempty"`
	Agent     string `json:"agent,omitempty"`
}) (receipt, error) {
	id := cmp.Or(in.SessionID, newSessionID())
	session, err := s.named(id, in.Space)
	if session.Agent = in.Agent; err == nil {
		err = s.Agent.Create(r.Context(), session)
	}
	return receipt{SessionID: id, Key: session.Conversation}, err
}

func (s *server) readSession(r request, in struct {
	// Limit keeps only the last so many messages.
	Limit *int `json:"-" query:"limit"`
}) (sessionInfo, error) {
	stored, err := s.find(r.PathValue("id"))
	info := infoOf(stored)
	if err == nil && (in.Limit == nil || *in.Limit > 0) {
		if info.Messages, err = s.messagesOf(stored); in.Limit != nil {
			info.Messages = info.Messages[max(len(info.Messages)-*in.Limit, 0):]
		}
	}
	return info, err
}

func (s *server) messagesOf(c store.Conversation) ([]store.Message, error) {
	cleared, err := s.Agent.Log.Latest(c.ID, event.Cleared{})
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	messages, err := s.Agent.Log.Messages(c.ID, cleared.Seq, -1)
	return append([]store.Message{}, messages...), err
}

// change applies do to the conversation that the path names.
func (s *server) change(r request, do func(context.Context, string) error) error {
	stored, err := s.find(r.PathValue("id"))
	if err != nil {
		return err
	}
	return do(r.Context(), stored.ID)
}

func (s *server) deleteSession(r request, _ none) (receipt, error) {
	return receipt{SessionID: r.PathValue("id"), Deleted: true}, s.change(r, s.Agent.Delete)
}

func (s *server) clearSession(r request, _ none) (receipt, error) {
	return receipt{SessionID: r.PathValue("id"), Cleared: true}, s.change(r, s.Agent.Clear)
}

func (s *server) post(r request, in struct {
	Text string `json:"text"`
	// ID makes sending again harmless. Files are pictures, documents or text, in base64.
	ID    string `json:"id,omitempty"`
	Files []struct {
		Name string `json:"name"`
		Data string `json:"data"`
	} `json:"files,omitempty"`
	Model string `json:"model,omitempty"`
}) (receipt, error) {
	stored, err := s.find(r.PathValue("id"))
	session := agent.Session{Conversation: stored.ID, Origin: origin, CanAsk: true, Fixed: true}
	if err = cmp.Or(err, s.choose(&session, in.Model)); err != nil {
		return receipt{}, err
	}
	done := receipt{SessionID: r.PathValue("id"), Key: stored.ID}
	if agent.IsCommand(in.Text) {
		outcome, err := s.command(r, &session, in.Text)
		done.Message = outcome.Text
		return done, err
	}
	input := event.Input{ID: in.ID, Text: in.Text}
	for _, file := range in.Files {
		data, err := base64.StdEncoding.DecodeString(file.Data)
		if err = cmp.Or(err, ingest.Attach(&input, file.Name, data)); err != nil {
			return done, refused(err)
		}
	}
	release, err := s.admit(r)
	if err != nil {
		return done, err
	}
	accepted, err := s.Agent.Send(r.Context(), &session, input)
	go func() {
		defer release()
		if err == nil {
			_, _ = s.Agent.Wait(context.Background(), accepted, nil) // its end is in the event stream
		}
	}()
	done.Turn = accepted.Turn
	return done, err
}

func (s *server) events(r request, in struct {
	After int64 `json:"-" query:"after"`
}) (written, error) {
	stored, err := s.find(r.PathValue("id"))
	if err != nil {
		return written{}, err
	}
	if last, err := strconv.ParseInt(r.Header.Get("Last-Event-ID"), 10, 64); err == nil {
		in.After = last
	}
	stream := newStream(r.w)
	defer stream.close()
	stream.write(": " + strconv.FormatInt(stored.Last, 10) + " events so far\n\n")
	for e, err := range s.Agent.Watch(r.Context(), stored.ID, min(max(in.After, 0), stored.Last)) {
		switch {
		case err != nil:
		case e.Seq != 0:
			stream.send(fmt.Sprintf("id: %d\n", e.Seq), e)
		default:
			stream.send("", e)
		}
	}
	return written{}, nil
}

func (s *server) cancel(_ request, in struct {
	SessionID string `json:"session_id"`
}) (receipt, error) {
	if in.SessionID == "" {
		return receipt{}, badRequest("name the session_id")
	}
	cancelled := s.Agent.Cancel(origin+":"+in.SessionID, 0) || s.Agent.Cancel(in.SessionID, 0)
	return receipt{SessionID: in.SessionID, Cancelled: &cancelled, Message: map[bool]string{true: "Stopping.", false: "Nothing is running."}[cancelled]}, nil
}

type permission struct {
	ID      string `json:"id"`
	Request struct {
		Tool   string `json:"tool"`
		Action string `json:"action"`
		Reason string `json:"reason"`
		Always string `json:"always,omitempty"`
	} `json:"request"`
	SessionKey string    `json:"sessionKey"`
	CreatedAt  time.Time `json:"createdAt"`
	ExpiresAt  time.Time `json:"expiresAt"`
}

type permissions struct {
	Pending []permission `json:"pending"`
}

func (s *server) pending(request, none) (permissions, error) {
	list := permissions{[]permission{}}
	for _, q := range s.Agent.Questions() {
		p := permission{ID: q.ID, SessionKey: q.Conversation, CreatedAt: q.Asked.UTC(), ExpiresAt: q.Expires.UTC()}
		p.Request.Tool, p.Request.Action, p.Request.Reason, p.Request.Always = q.Tool, q.Plan, q.Reason, q.Always
		list.Pending = append(list.Pending, p)
	}
	return list, nil
}

type resolution struct {
	Resolved bool   `json:"resolved"`
	ID       string `json:"id"`
	Allowed  bool   `json:"allowed"`
}

func (s *server) resolve(r request, in struct {
	Allow  *bool `json:"allow"`
	Always bool  `json:"always,omitempty"`
}) (resolution, error) {
	if in.Allow == nil {
		return resolution{}, badRequest("allow must be true or false")
	}
	return resolution{true, r.PathValue("id"), *in.Allow}, s.Agent.Decide(event.Principal{}, r.PathValue("id"), event.AnswerOf(*in.Allow, in.Always))
}

// spaceOf reads a request's space: the owner's by default, and otherwise a space's full name, such as api:ID.
func spaceOf(name string) string { return cmp.Or(strings.TrimSpace(name), memory.Owner) }
