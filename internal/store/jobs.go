package store

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

// A Mandate is who ordered some background work, and with what rights.
type Mandate struct {
	// Conversation is where the order came from, and where results go. It may be empty.
	Conversation string `json:"conversation,omitempty"`
	Space        string `json:"space"`
	Agent        string `json:"agent,omitempty"`
	// Tools lists the only tools that the work may use. Nil means all.
	Tools []string `json:"tools,omitzero"`
	// Outside says that the order was written with outside text in view.
	Outside bool      `json:"outside,omitempty"`
	Created time.Time `json:"created"`
}

// A Job delivers a message, or has the agent answer a prompt, at set times.
type Job struct {
	ID      string `json:"id"`
	Message string `json:"message,omitempty"`
	Prompt  string `json:"prompt,omitempty"`
	// One of these says when. Zone gives a cron expression its meaning.
	At    time.Time `json:"at,omitzero"`
	Every int       `json:"every_seconds,omitempty"`
	Cron  string    `json:"cron_expr,omitempty"`
	Zone  string    `json:"tz"`
	// Deliver is always, silent, on_failure or on_change.
	Deliver string `json:"deliver"`
	Mandate
	// Next is zero for a job that is paused or finished.
	Next time.Time `json:"next,omitzero"`
	// Paused says why it is.
	Paused string `json:"paused,omitempty"`
	// Failures counts the failed runs since the last good one.
	Failures int    `json:"failures,omitempty"`
	Previous string `json:"-"`
}

// A Run is one occurrence of a job.
type Run struct {
	ID      int64     `json:"id"`
	Job     string    `json:"job"`
	Due     time.Time `json:"due"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Status is Running, "ok" or "failed".
	Status   string `json:"status"`
	Output   string `json:"output"`
	Attempts int    `json:"attempts,omitempty"`
	// Delivery is filled in for those who read the history.
	Delivery string `json:"delivery,omitempty"`
}

// Running is the status of a run or a task that has not ended.
const Running = "running"

// An Agenda changes jobs, runs, goals and notices together or not at all.
type Agenda struct{ t *tx }

// Plan commits what change does, durably, and wakes the process that keeps the schedule. Change may run more than once.
func (s *Store) Plan(change func(Agenda) error) error {
	err := s.write(Synced, func(t *tx) error { return change(Agenda{t}) })
	if err == nil && s.path != "" {
		_ = os.WriteFile(s.bell(), []byte{1}, 0o600) // it also looks once a minute
	}
	return err
}

// encode is for this package's own types, which never fail.
func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// list reads each row's first column as JSON, and the others into what columns gives.
func list[T any](each eachRow, columns func(*T) []any, query string, args ...any) ([]T, error) {
	found := []T{}
	err := each(func(rows *sql.Rows) error {
		var value T
		var body []byte
		rest := columns(&value)
		blank := make([]any, len(rest))
		for i := range blank {
			blank[i] = new(any)
		}
		if err := rows.Scan(append([]any{&body}, blank...)...); err != nil {
			return err
		}
		err := cmp.Or(json.Unmarshal(body, &value), rows.Scan(append([]any{&body}, rest...)...))
		found = append(found, value)
		return err
	}, query, args...)
	return found, err
}

func one[T any](found []T, err error, what string) (T, error) {
	if len(found) == 0 {
		return *new(T), cmp.Or(err, fmt.Errorf("%s: %w", what, ErrNotFound))
	}
	return found[0], err
}

// SaveJob stores a job, or its new state.
func (a Agenda) SaveJob(j Job) error {
	text, next := j.Message+j.Prompt, sql.NullInt64{Int64: j.Next.UnixMilli(), Valid: !j.Next.IsZero()}
	if j.Message = ""; j.Prompt != "" {
		j.Prompt = "-" // only that there is one
	}
	_, err := a.t.exec("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?)", j.ID, j.Space, next, text, j.Previous, encode(j))
	return err
}

func jobs(each eachRow, clause string, args ...any) ([]Job, error) {
	return list(each, func(j *Job) []any {
		return []any{&j.Message, &j.Prompt, &j.Previous}
	}, "SELECT body, iif(body ->> 'prompt' IS NULL, text, ''), iif(body ->> 'prompt' IS NULL, '', text), previous FROM jobs "+clause, args...)
}

// Job returns a job, or ErrNotFound.
func (a Agenda) Job(id string) (Job, error) { return job(a.t.each, id) }

// Job returns a job, or ErrNotFound.
func (s *Store) Job(id string) (Job, error) { return job(s.glance, id) }

func job(each eachRow, id string) (Job, error) {
	found, err := jobs(each, "WHERE id = ?", id)
	return one(found, err, "job "+id)
}

// Jobs lists the jobs of a space, or of all for "", the soonest first.
func (s *Store) Jobs(space string) ([]Job, error) {
	return jobs(s.db.Each, "WHERE ?1 IN ('', space) ORDER BY next NULLS LAST, id", space)
}

const soonest = "WHERE next IS NOT NULL AND id NOT IN (SELECT job FROM runs WHERE status = 'running') ORDER BY next LIMIT ? + 0"

// Soonest lists the jobs that come next, but for those still running.
func (a Agenda) Soonest(limit int) ([]Job, error) { return jobs(a.t.each, soonest, limit) }

// NextDue returns when the first of those is due, or the zero time.
func (s *Store) NextDue() (time.Time, error) {
	found, err := jobs(s.glance, soonest, 1)
	if len(found) == 0 {
		return time.Time{}, err
	}
	return found[0].Next, err
}

// RemoveJob removes a job with its history.
func (a Agenda) RemoveJob(id string) error {
	_, found := a.Job(id)
	_, removed := a.t.exec("DELETE FROM jobs WHERE id = ?", id)
	_, history := a.t.exec("DELETE FROM runs WHERE job = ?", id)
	return errors.Join(found, removed, history)
}

// keptRuns is how much of a job's history is kept.
const keptRuns = 100

// SaveRun stores a run and sets its ID, or stores its new state.
func (a Agenda) SaveRun(space string, r *Run) (err error) {
	bare := *r
	bare.Output = ""
	r.ID, err = a.t.number(`INSERT INTO runs (job, space, due, status, output, body) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET status = excluded.status, output = excluded.output, body = excluded.body RETURNING id`,
		r.Job, space, r.Due.UnixMilli(), r.Status, r.Output, encode(bare))
	if err == nil {
		_, err = a.t.exec("DELETE FROM runs WHERE job = ?1 AND due <= (SELECT due FROM runs WHERE job = ?1 ORDER BY due DESC LIMIT 1 OFFSET ?2 + 0)", r.Job, keptRuns)
	}
	return err
}

func (s *Store) runs(clause string, args ...any) ([]Run, error) {
	return list(s.db.Each, func(r *Run) []any { return []any{&r.ID, &r.Output} }, "SELECT body, id, output FROM runs "+clause, args...)
}

// Runs lists the runs of a job, or of all for "", the latest first.
func (s *Store) Runs(job string, limit int) ([]Run, error) {
	return s.runs("WHERE ?1 IN ('', job) ORDER BY id DESC LIMIT ?2 + 0", job, limit)
}

// UnendedRuns lists the runs that have not ended.
func (s *Store) UnendedRuns() ([]Run, error) { return s.runs("WHERE status = 'running'") }
