package httpapi

import (
	"net/http"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/schedule"
	"example.com/weft/internal/store"
)

func (s *server) scheduleRoutes() []route {
	owners := store.Mandate{Space: memory.Owner}
	goals := func(kind string) func(request, none) ([]store.Goal, error) {
		return func(request, none) ([]store.Goal, error) { return s.Agent.Log.Goals(kind, "", "") }
	}
	byID := func(pattern, summary string, do func(id string) error) route {
		return on(pattern, summary, func(r request, _ none) (none, error) { return none{}, do(r.PathValue("id")) }).replying(http.StatusNoContent)
	}
	return []route{
		on("GET /v1/jobs", "List the reminders and jobs", func(request, none) ([]store.Job, error) { return s.Agent.Log.Jobs("") }),
		on("POST /v1/jobs", "Add a reminder or a job", func(_ request, in schedule.Request) (store.Job, error) {
			return saved(s.Schedule.Add)(s.Schedule.Draft(in, owners))
		}).replying(http.StatusCreated),
		byID("DELETE /v1/jobs/{id}", "Remove a job", s.Schedule.Remove),
		byID("POST /v1/jobs/{id}/pause", "Keep a job from running", func(id string) error { return s.Schedule.Pause(id, true) }),
		byID("POST /v1/jobs/{id}/resume", "Let a job run again", func(id string) error { return s.Schedule.Pause(id, false) }),
		on("GET /v1/runs", "List the latest runs, with their delivery", func(_ request, in struct {
			Job string `json:"-" query:"job"`
		}) ([]store.Run, error) {
			return s.Schedule.History(in.Job, 100)
		}),
		on("GET /v1/tasks", "List the long tasks", goals(store.Task)),
		on("POST /v1/tasks", "Start a long task", func(_ request, in schedule.TaskRequest) (store.Goal, error) {
			return saved(s.Schedule.Begin)(s.Schedule.DraftTask(in, owners))
		}).replying(http.StatusCreated),
		byID("POST /v1/tasks/{id}/stop", "Stop a long task", func(id string) error { return s.Schedule.End(store.Task, id) }),
		on("GET /v1/objectives", "List the objectives", goals(store.Objective)),
		on("GET /v1/notices", "List the notices that wait for the owner", func(request, none) ([]store.Notice, error) { return s.Agent.Log.Notices(store.NoticeWaiting, 1000) }),
		on("POST /v1/notices", "Take the notices that wait for the owner; a session_id makes them a part of that conversation", s.takeNotices),
	}
}

// saved stores what was drafted, unless the draft was refused.
func saved[T any](save func(T) (string, error)) func(T, error) (T, error) {
	return func(drafted T, err error) (T, error) {
		if err != nil {
			return drafted, refused(err)
		}
		_, err = save(drafted)
		return drafted, err
	}
}

func (s *server) takeNotices(r request, in struct {
	SessionID string `json:"session_id,omitempty"`
}) ([]store.Notice, error) {
	var session *agent.Session
	if in.SessionID != "" {
		stored, err := s.find(in.SessionID)
		if err != nil {
			return nil, err
		}
		session = &agent.Session{Conversation: stored.ID}
	}
	taken := []store.Notice{}
	err := s.Schedule.Show(r.Context(), session, func(n store.Notice) { taken = append(taken, n) })
	return taken, err
}
