package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// A Request asks for a job.
type Request struct {
	Message string `json:"message,omitempty" jsonschema:"sent as it stands"`
	Prompt  string `json:"prompt,omitempty" jsonschema:"instead: work for you to do"`
	At      string `json:"at,omitempty" jsonschema:"local, as 2026-03-14T19:26"`
	Every   int    `json:"every_seconds,omitempty"`
	Cron    string `json:"cron_expr,omitempty"`
	Zone    string `json:"tz,omitempty"`
	Deliver string `json:"deliver,omitempty" oneof:"always silent on_failure on_change"`
}

const maxText = 16 << 10

// Draft checks a request and returns the job that it asks for. It stores nothing.
func (s *Scheduler) Draft(r Request, mandate store.Mandate) (store.Job, error) {
	now := s.Agent.Now()
	mandate.Created = now.Truncate(time.Millisecond)
	job := store.Job{
		ID: newID(), Message: s.Agent.Redact(strings.TrimSpace(r.Message)), Prompt: s.Agent.Redact(strings.TrimSpace(r.Prompt)), Every: r.Every, Cron: strings.TrimSpace(r.Cron),
		Zone: cmp.Or(r.Zone, s.Agent.Settings.Now().ZoneName()), Deliver: cmp.Or(strings.ReplaceAll(r.Deliver, "-", "_"), "always"), Mandate: mandate,
	}
	zone, err := time.LoadLocation(job.Zone)
	switch {
	case err != nil:
		return job, fmt.Errorf("tz %q is not a time zone such as Europe/Paris", job.Zone)
	case (job.Message == "") == (job.Prompt == "") || len(job.Message+job.Prompt) > maxText:
		return job, errors.New("give either a message or a prompt, of up to 16 KiB")
	case len(slices.DeleteFunc([]bool{r.At != "", r.Every != 0, job.Cron != ""}, func(given bool) bool { return !given })) != 1:
		return job, errors.New("give one of at, every_seconds and cron_expr")
	case r.Every < 0 || r.Every > 10*366*86400:
		return job, errors.New("every_seconds is from 1 to ten years")
	case !slices.Contains([]string{"always", "silent", "on_failure", "on_change"}, job.Deliver):
		return job, errors.New("deliver is always, silent, on_failure or on_change")
	case job.Message != "" && job.Deliver != "always":
		return job, errors.New("a message is always delivered; the other modes are for a prompt")
	}
	if r.At != "" {
		if job.At, err = parseTime(r.At, zone); err != nil {
			return job, err
		}
		// The model knows the time to the minute only.
		if job.Next = job.At; job.At.Before(now.Add(-time.Minute)) {
			return job, fmt.Errorf("%s has passed; it is now %s", spell(job.At, zone), spell(now, zone))
		}
		return job, nil
	}
	if job.Next, err = nextAfter(job, now); err == nil && job.Next.IsZero() {
		err = fmt.Errorf("cron_expr %q never comes", job.Cron)
	}
	return job, err
}

// Add stores a drafted job, and returns what to tell whoever asked for it.
func (s *Scheduler) Add(job store.Job) (string, error) {
	return fmt.Sprintf("Job %s is set. Next: %s.%s", job.ID, spell(job.Next, s.zone()), s.unkept()), s.Store.Plan(func(a store.Agenda) error { return a.SaveJob(job) })
}

func (s *Scheduler) zone() *time.Location {
	return zoneOf(store.Job{Zone: s.Agent.Settings.Now().ZoneName()})
}

func (s *Scheduler) unkept() string {
	if s.Kept() {
		return ""
	}
	return " Warning: the daemon is not running, so nothing happens until it is started with `weft start`."
}

// Remove removes a job, and stops it if it is running.
func (s *Scheduler) Remove(id string) error {
	return s.Store.Plan(func(a store.Agenda) error { return a.RemoveJob(id) })
}

// Pause keeps a job from running, or lets it run again from its next occurrence.
func (s *Scheduler) Pause(id string, paused bool) error {
	return s.Store.Plan(func(a store.Agenda) error {
		job, err := a.Job(id)
		if err != nil || (job.Paused != "") == paused || paused && job.Next.IsZero() {
			return err
		}
		if job.Next, job.Paused = (time.Time{}), "by you"; !paused {
			if job.Next, err = nextAfter(job, s.Agent.Now()); err != nil {
				return err
			}
			if job.Paused, job.Failures = "", 0; job.Next.IsZero() {
				job.Next = job.At
			}
		}
		return a.SaveJob(job)
	})
}

// Describe writes a job on one line.
func (s *Scheduler) Describe(job store.Job) string {
	when, state, what := "once", "finished", "says"
	if job.Every > 0 {
		when = "every " + (time.Duration(job.Every) * time.Second).String()
	} else if job.Cron != "" {
		when = job.Cron + " " + job.Zone
	}
	if job.Paused != "" {
		state = "paused " + job.Paused
	} else if !job.Next.IsZero() {
		state = "next " + spell(job.Next, s.zone())
	}
	if job.Prompt != "" {
		what = "does (" + job.Deliver + ")"
	}
	return fmt.Sprintf("%s  %s, %s  %s: %s", job.ID, when, state, what, text.Line(job.Message+job.Prompt, 200))
}

// History lists the runs of a job, or of all for "", each with what became of its output.
func (s *Scheduler) History(job string, limit int) ([]store.Run, error) {
	runs, err := s.Store.Runs(job, limit)
	for i := 0; i < len(runs) && err == nil; i++ {
		runs[i].Delivery, err = s.delivery(runKey(runs[i]))
	}
	return runs, err
}
