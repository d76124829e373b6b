package schedule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/health"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// An ObjectiveRequest asks for an objective.
type ObjectiveRequest struct {
	Outcome  string   `json:"outcome,omitempty"`
	Criteria string   `json:"criteria,omitempty"`
	Review   string   `json:"review,omitempty" jsonschema:"date, as 2026-03-14"`
	Allowed  []string `json:"allowed_actions,omitempty" jsonschema:"repairs that Weft may apply unasked"`
}

// DraftObjective checks a request and returns the objective that it asks for. It stores nothing.
func (s *Scheduler) DraftObjective(r ObjectiveRequest, mandate store.Mandate) (store.Goal, error) {
	g, err := s.draftGoal(store.Objective, r.Outcome, r.Criteria, mandate)
	if err != nil {
		return g, err
	}
	if len(strings.TrimSpace(r.Review)) == len(time.DateOnly) {
		r.Review = strings.TrimSpace(r.Review) + "T09:00"
	}
	if g.Review, err = parseTime(r.Review, s.zone()); err != nil {
		return g, errors.New("give a review date such as 2026-03-14")
	}
	g.Allowed = r.Allowed
	for _, name := range g.Allowed {
		if !slices.Contains(health.Repairs(), name) {
			return g, fmt.Errorf("%q is not an action that Weft takes unasked; those are %s", name, strings.Join(health.Repairs(), " and "))
		}
	}
	return g, nil
}

// kept is how long finished things stay.
const kept = 30 * 24 * time.Hour

// beat is the heartbeat: upkeep, retention and findings, with no model.
func (s *Scheduler) beat(ctx context.Context) error {
	now := s.Agent.Now()
	daily := !now.Before(s.examDue)
	findings := s.Doctor.Examine(ctx, daily) // which also brings the index up to date
	var err error
	if daily {
		s.examDue, err = now.Add(24*time.Hour), s.retire(ctx, now)
	}
	return errors.Join(err, s.takeInitiative(ctx, findings))
}

func (s *Scheduler) retire(ctx context.Context, now time.Time) error {
	err := s.Store.Retire(now.Add(-kept))
	for _, origin := range []string{store.OriginAgent, store.OriginJob} {
		conversations, failure := s.Store.Conversations(store.Filter{Origin: origin})
		for _, c := range conversations {
			if failure == nil && now.Sub(c.Updated) > kept {
				failure = s.Store.Delete(ctx, c.ID)
			}
		}
		err = errors.Join(err, failure)
	}
	temporary := filepath.Join(s.Doctor.Home.Shell(), "tmp")
	entries, _ := os.ReadDir(temporary) // no command may have run yet
	for _, entry := range entries {
		if info, failure := entry.Info(); failure == nil && time.Since(info.ModTime()) > kept {
			err = errors.Join(err, os.RemoveAll(filepath.Join(temporary, entry.Name())))
		}
	}
	return err
}

// takeInitiative goes as far with the findings and the objectives as the owner's mode allows.
func (s *Scheduler) takeInitiative(ctx context.Context, findings []health.Finding) error {
	mode := s.Agent.Settings.Now().Initiative.Mode
	objectives, err := s.Store.Goals(store.Objective, store.Running, "")
	if err != nil || mode == "off" {
		return err
	}
	var points []point
	for _, f := range findings {
		allowed := slices.ContainsFunc(objectives, func(g store.Goal) bool { return slices.Contains(g.Allowed, f.Repair) })
		switch {
		case f.OK:
		case mode == "repair" && allowed && s.Doctor.Repair(ctx, f.Repair) == nil:
			slog.Info("repaired", "check", f.Check, "repair", f.Repair)
			points = append(points, point{topic: f.Repair, text: fmt.Sprintf("I applied %s, as an objective of yours allows.", f.Repair)})
		default:
			slog.Info("a check failed", "check", f.Check, "detail", f.Detail)
			points = append(points, point{topic: f.Check, text: f.Check + ": " + f.Detail})
		}
	}
	for _, g := range objectives {
		if !g.Review.After(s.Agent.Now()) && g.Space == memory.Owner {
			points = append(points, point{g.ID, fmt.Sprintf("Time to review objective %s: %s (met when: %s)", g.ID, g.Goal, g.Criteria), g.Outside})
		}
	}
	if mode == "observe" {
		return nil
	}
	return s.raise(points)
}

// A point is one thing that Weft might bring up by itself.
type point struct {
	topic, text string
	outside     bool
}

// mayRaise is the one gate on all that Weft brings up by itself. It returns
// what was raised too lately to be repeated.
func (s *Scheduler) mayRaise() (recent []store.Notice, open bool, err error) {
	limits, now := s.Agent.Settings.Now().Initiative, s.Agent.Now()
	if from, to := limits.QuietFrom, limits.QuietUntil; (now.In(s.zone()).Hour()-from+24)%24 < (to-from+24)%24 {
		return nil, false, nil
	}
	today, err := s.Store.Initiatives(s.Agent.Models.Today())
	if err != nil || len(today) >= limits.PerDay {
		return nil, false, err
	}
	recent, err = s.Store.Initiatives(now.Add(-time.Duration(limits.RepeatHours) * time.Hour))
	return recent, err == nil, err
}

// raise sends up to five of the points that are new, as one notice, if the gate is open.
func (s *Scheduler) raise(points []point) error {
	s.raising.Lock()
	defer s.raising.Unlock()
	recent, open, err := s.mayRaise()
	points = slices.DeleteFunc(points, func(p point) bool {
		return slices.ContainsFunc(recent, func(n store.Notice) bool { return slices.Contains(strings.Fields(n.Topic), p.topic) })
	})
	if !open || len(points) == 0 {
		return err
	}
	notice := store.Notice{Key: "initiative-" + newID(), Time: s.Agent.Now(), Space: memory.Owner}
	for _, p := range points[:min(len(points), 5)] {
		notice.Text, notice.Topic, notice.Outside = strings.TrimSpace(notice.Text+"\n\n"+p.text), notice.Topic+" "+p.topic, notice.Outside || p.outside
	}
	return s.Store.Plan(func(a store.Agenda) error { return a.Notify(notice) })
}
