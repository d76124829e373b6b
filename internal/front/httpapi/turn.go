package httpapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// origin starts the name of each conversation and space that a session_id selects.
const origin = "api"

// newSession is the owner, with as long to answer an approval as a waiting client will bear.
func newSession() agent.Session {
	return agent.Session{Origin: origin, CanAsk: true, Patience: 2 * time.Minute}
}

// named returns the session that an id selects. Its space is its own, unless the request says "owner".
func (s *server) named(id, space string) (agent.Session, error) {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:-"
	session := newSession()
	session.Conversation, session.Space, session.Fixed = origin+":"+id, space, true
	switch {
	case id == "" || len(id) > 128 || strings.Trim(id, legal) != "":
		return session, badRequest("a session_id is 1 to 128 letters, digits and ._:-")
	case space != "" && space != memory.Owner:
		return session, badRequest(`space can only be "owner"`)
	case space != "":
		return session, nil
	}
	stored, err := s.Agent.Log.Conversation(session.Conversation)
	if session.Space = stored.Space; errors.Is(err, store.ErrNotFound) {
		session.Space, err = session.Conversation, nil
	}
	return session, err
}

// find returns the conversation that a path names: by its session_id, or by its key.
func (s *server) find(id string) (store.Conversation, error) {
	if stored, err := s.Agent.Log.Conversation(origin + ":" + id); !errors.Is(err, store.ErrNotFound) {
		return stored, err
	}
	return s.Agent.Log.Conversation(id)
}

// choose applies a request's model: "weft", an agent's name, or one that the owner configured.
func (s *server) choose(session *agent.Session, name string) error {
	settings := s.Agent.Settings.Now()
	_, bare, _ := strings.Cut(settings.Model, "/")
	switch {
	case name == "" || name == config.DefaultAgent:
	case slices.Contains(settings.AgentNames(), name):
		session.Agent = name
	case name == settings.Model || name == bare:
		session.Model = settings.Model
	default:
		return badRequest("no model is named %q; /v1/models lists them", name)
	}
	return nil
}

// admit counts a turn against the limit, and returns what gives its place back.
func (s *server) admit(r request) (release func(), err error) {
	release = func() { s.turns.Add(-1) }
	if limit := s.Agent.Settings.Now().API.MaxTurns; s.turns.Add(1) > int64(limit) {
		release()
		r.w.Header().Set("Retry-After", "1")
		return nil, failf(http.StatusTooManyRequests, "%d turns are running, which is the limit set by api.maxTurns", limit)
	}
	return release, nil
}

// follow waits for a turn to end or to hand calls to its client, showing each
// event to see. The turn is stopped if the client goes, or the time runs out.
func (s *server) follow(r request, receipt agent.Receipt, see func(event.Event)) (outcome agent.Outcome, err error) {
	limit := time.Duration(s.Agent.Settings.Now().API.TimeoutSeconds) * time.Second
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	defer cancel()
	if outcome, err = s.Agent.Wait(ctx, receipt, see); err == nil && outcome.Status == event.Stopped && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return outcome, failf(http.StatusGatewayTimeout, "the turn was stopped after %s, the limit set by api.timeoutSeconds", limit)
	}
	if err == nil {
		err = failureOfTurn(outcome)
	}
	return outcome, err
}

func failureOfTurn(outcome agent.Outcome) error {
	status := http.StatusBadGateway
	switch {
	case outcome.Status == event.Answered || outcome.Handover != nil:
		return nil
	case outcome.Status == event.Stopped:
		status = http.StatusConflict
	case outcome.Status == event.Interrupted:
		status = http.StatusServiceUnavailable
	case errors.Is(outcome.Err(), infer.ErrBudget):
		status = http.StatusTooManyRequests
	}
	return failf(status, "%s", outcome.Note)
}

// command runs a slash command as if it were a turn.
func (s *server) command(r request, session *agent.Session, line string) (agent.Outcome, error) {
	shown, err := s.Agent.Command(r.Context(), session, line)
	return agent.Outcome{Done: event.Done{Status: event.Answered}, Text: shown}, refused(err)
}
